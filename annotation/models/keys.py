"""Identifiers that tell nothing."""

import secrets


def random_key() -> str:
    return secrets.token_hex(8)
