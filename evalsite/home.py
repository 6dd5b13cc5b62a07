"""The folder that holds all of a site's state."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path

SECRET_FILE = "secret-key"
DATABASE_FILE = "latentjury.sqlite3"
HOST_FILE = "database-host"  # names the computer that last used the SQLite file
RESTORE_SECRET = "Put it back from a copy; a backup has it in its manifest.json, under `secret`."


def make_home() -> Path:
    home = Path(os.environ.get("LATENTJURY_HOME") or user_data_path("latentjury")).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder in ("models", "corpora"):  # for an admin to find and fill
        (home / folder).mkdir(exist_ok=True)
    return home


def make_secret_key(home: Path) -> bool:
    """Unless there is one. Of two processes that start together, the first to link it wins, and gets True."""
    path = home / SECRET_FILE
    if path.exists():
        return False
    with NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):  # readable by its owner alone
        draft.write(secrets.token_urlsafe(48))
        draft.flush()
        os.fsync(draft.fileno())
        path.hardlink_to(draft.name)
        return True
    return False


def read_secret_key(home: Path) -> str:
    path = home / SECRET_FILE
    key = path.read_bytes().strip()
    if not key or not key.isascii() or b"\0" in key:
        raise ImproperlyConfigured(f"the secret key {path} is empty or damaged. {RESTORE_SECRET}")
    return key.decode()


def database_file(home: Path) -> Path:
    path = home / DATABASE_FILE
    if not path.exists():
        (home / HOST_FILE).unlink(missing_ok=True)
        path.touch(mode=0o600)  # the home may be one that others can read
    return path
