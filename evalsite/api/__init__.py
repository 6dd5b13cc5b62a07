"""The API of admins and researchers, and the description of the whole API."""
