"""A study's rules, as plain data and functions. Nothing here imports Django."""
