"""Speed, measured beside the alternatives. docs/performance.md has each command and its results."""
