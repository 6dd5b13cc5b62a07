import logging
import re

SECRET_PATH = re.compile(r"(/(?:join|crowd|enter|password)/)\S+")


class WithoutSecrets(logging.Formatter):
    """Links carry their secret in the path, and Django names the path of a request that fails."""

    def format(self, record: logging.LogRecord) -> str:
        return SECRET_PATH.sub(r"\1…", super().format(record))
