"""A round, from its creation to its deletion."""
