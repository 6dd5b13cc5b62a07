"""Writing files so that nobody ever reads half of one."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes `path`'s place once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".latentjury-{socket.gethostname()}."
    _remove_abandoned_drafts(path.parent, prefix)
    draft = path.with_name(f"{prefix}{uuid4().hex}.{os.getpid()}.part")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _remove_abandoned_drafts(folder: Path, prefix: str) -> None:
    """Those of processes that were killed outright."""
    for draft in folder.glob(f"{prefix}*.part"):
        writer = draft.suffixes[-2].removeprefix(".")
        with suppress(OSError, ValueError):  # it may be another user's
            if not _is_running(int(writer)):
                draft.unlink()


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True
