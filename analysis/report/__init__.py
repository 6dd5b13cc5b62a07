"""A round's results, as pages and prose."""
