"""The folder that holds all of a site's state."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from platformdirs import user_data_path

SECRET_FILE = "secret-key"


def make_home() -> Path:
    home = Path(os.environ.get("LATENTJURY_HOME") or user_data_path("latentjury")).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder in ("models", "corpora"):  # for an admin to find and fill
        (home / folder).mkdir(exist_ok=True)
    return home


def secret_key(home: Path) -> str:
    """Made once, readable by its owner alone. Of two processes that start together, the first to link it wins."""
    path = home / SECRET_FILE
    if not path.exists():
        with NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            path.hardlink_to(draft.name)
    return path.read_text().strip()


def private_file(path: Path) -> Path:
    """For a home that already existed, and that others can read."""
    if not path.exists():
        path.touch(mode=0o600)
    return path
