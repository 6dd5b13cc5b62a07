"""The study's method, for any kind of model. Nothing here imports Django."""
