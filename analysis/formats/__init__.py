"""Results as people and programs read them. This package never imports Django."""
