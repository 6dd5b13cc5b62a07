"""The work of generating a round, as rows that workers claim."""
