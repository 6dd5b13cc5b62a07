"""Celery's filesystem transport, made safe to share."""

import time
from pathlib import Path
from typing import Any
from uuid import uuid4

from kombu.transport import filesystem
from kombu.utils.json import dumps, loads

from annotation.lib.files import replacing


class Channel(filesystem.Channel):
    def _put(self, queue: str, payload: Any, **_: Any) -> None:
        """The stock version makes the file before it fills it, so that a worker can take it empty and crash."""
        with replacing(Path(self.data_folder_out, f"{time.time_ns()}_{uuid4().hex}.{queue}.msg")) as draft:
            draft.write_text(dumps(payload))

    def _get(self, queue: str) -> Any:
        """Whoever deletes a message has taken it. The stock version keeps a copy, or moves it across volumes."""
        for path in sorted(Path(self.data_folder_in).glob(f"*.{queue}.msg")):
            try:
                content = path.read_bytes()
                path.unlink()
                return loads(content)
            except (FileNotFoundError, ValueError):  # another worker was faster, or a power cut left it empty
                continue
        raise filesystem.Empty


class Transport(filesystem.Transport):
    Channel = Channel
