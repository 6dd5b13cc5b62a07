"""Files from Hugging Face. A round records the commit that it began with, and reads that from the cache."""

import glob
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from annotation.errors import Refused
from annotation.lib.files import replacing

PREFIX = "hf://"
TIMEOUT_SECONDS = 10
_ADDRESS = re.compile(
    r"hf://(?:(?P<kind>model|dataset|space)s/)?(?P<repository>[\w.-]+(?:/[\w.-]+)?)"
    r"(?:@(?P<revision>refs/(?:convert|pr)/[^/]+|[^/]+))?(?:/(?P<file>.*))?"
)
_COMMIT = re.compile(r"[0-9a-f]{40}")


@dataclass(frozen=True)
class HubAddress:
    kind: str
    repository: str
    revision: str | None
    file: str

    @classmethod
    def of(cls, address: str) -> "HubAddress":
        parts = _ADDRESS.fullmatch(address)
        if parts is None:
            raise Refused(f"{address} is not an address like hf://OWNER/NAME or hf://OWNER/NAME@REVISION.")
        revision = parts["revision"] and parts["revision"].replace("%2F", "/")
        return cls(parts["kind"] or "model", parts["repository"], revision, parts["file"] or "")

    def __str__(self) -> str:
        kind = "" if self.kind == "model" else f"{self.kind}s/"
        revision = f"@{self.revision}" if self.revision else ""
        return f"{PREFIX}{kind}{self.repository}{revision}/{self.file}".removesuffix("/")


def pinned(address: str, downloaded: Path) -> str:
    """The address of the very commit that `downloaded` is from. The cache names its folders by commit."""
    commit = next(part for part in downloaded.parts if _COMMIT.fullmatch(part))
    return str(replace(HubAddress.of(address), revision=commit))


def download(address: HubAddress, files: Sequence[str], optional: Sequence[str] = ()) -> Path:
    """The folder that holds the files, as far as the repository has them."""
    from huggingface_hub import hf_hub_download, snapshot_download

    def snapshot(revision: str | None, *, offline: bool) -> Path:
        if len(files) == 1 and not optional:  # without a bar that counts to one
            asked: dict[str, Any] = {"repo_type": address.kind, "revision": revision, "local_files_only": offline}
            return Path(hf_hub_download(address.repository, files[0], **asked)).parents[files[0].count("/")]
        options = {
            "repo_type": address.kind,
            "revision": revision,
            "allow_patterns": [*map(glob.escape, files), *optional],
        }
        return Path(snapshot_download(address.repository, local_files_only=offline, **options))  # type: ignore[call-overload]

    def cached() -> Path | None:
        with suppress(OSError, ValueError):
            folder = snapshot(address.revision, offline=True)
            if all((folder / name).exists() for name in files):  # or else a download was cut off
                return folder
        return None

    if _COMMIT.fullmatch(address.revision or "") and (folder := cached()):
        return folder
    try:
        _require_reachable(address)
        folder = snapshot(address.revision, offline=False)
    except Exception as error:  # its failures share no base class: HTTP, network, validation and cache errors
        if folder := cached():
            return folder
        raise _unreachable(address, error) from error
    return folder


def file_sizes(address: HubAddress, snapshot: Path) -> dict[str, int]:
    """Of the files at the top of one commit. The list is kept beside the commit's snapshot, for use offline."""
    from huggingface_hub import HfApi, RepoFile

    kept = snapshot.parent.parent / f"latentjury-{snapshot.name}.json"
    with suppress(OSError, ValueError):
        return json.loads(kept.read_bytes())
    try:
        _require_reachable(address)
        entries = HfApi().list_repo_tree(address.repository, revision=address.revision, repo_type=address.kind)
        sizes = {entry.path: entry.size for entry in entries if isinstance(entry, RepoFile)}
    except Exception as error:
        sizes = {path.name: path.stat().st_size for path in snapshot.iterdir() if path.is_file()}
        if len(sizes) > 1:  # another program has fetched more than the configuration
            return sizes
        raise _unreachable(address, error) from error
    with suppress(OSError), replacing(kept) as draft:  # a shared cache may be read-only
        draft.write_text(json.dumps(sizes))
    return sizes


def _require_reachable(address: HubAddress) -> None:
    """The library's own first question has no time limit."""
    from huggingface_hub import HfApi

    revision = address.revision or "main"
    HfApi().repo_info(address.repository, repo_type=address.kind, revision=revision, timeout=TIMEOUT_SECONDS)


def _unreachable(address: HubAddress, error: Exception) -> Refused:
    return Refused(f"{address.repository} could not be fetched from Hugging Face: {_cause(error)}")


def _cause(error: Exception) -> str:
    cause = " ".join(str(error).split())[:600] or type(error).__name__
    if getattr(getattr(error, "response", None), "status_code", None) in (401, 403):
        cause += " If it is gated or private, ask for access on its page, and set HF_TOKEN to your token."
    return cause
