"""How large a request's body may be."""

from django.conf import settings


def body_limit(path: str) -> int:
    return settings.MOST_IMPORT_BYTES if path == "/new/import/" else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
