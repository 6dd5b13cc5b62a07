"""A language model as a judge, beside the panel and never on it."""
