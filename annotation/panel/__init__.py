"""The people of a round."""
