import logging

from annotation.lib.redaction import without_secrets


class WithoutSecrets(logging.Formatter):
    """Django names the path of a request that fails."""

    def format(self, record: logging.LogRecord) -> str:
        return without_secrets(super().format(record))
