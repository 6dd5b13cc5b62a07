"""A `python:MODULE:FUNCTION` checkpoint. Opening one runs its code, so only a study given to the command has one."""

import importlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from annotation.errors import Refused
from generation.inputs.checkpoints import file_hash

PREFIX = "python:"
_SOURCE = re.compile(r"python:(\w+(?:\.\w+)*):(\w+)")


@dataclass(frozen=True)
class OwnCheckpoint:
    module: str
    function: str
    folder: Path  # the study's, which is searched first
    file: Path
    kind = "own"
    width = None

    def content_hash(self) -> str:
        """Of the module alone. What it loads is beyond our sight."""
        return file_hash(self.file)

    def open(self) -> Any:
        with self.running():
            return getattr(importlib.import_module(self.module), self.function)()

    @contextmanager
    def running(self) -> Iterator[None]:
        with _failing(f"{PREFIX}{self.module}:{self.function}"), _searching(self.folder):
            yield


def find_own_code(source: str, folder: Path) -> OwnCheckpoint:
    parts = _SOURCE.fullmatch(source)
    if parts is None:
        raise Refused(f"{source} is not like python:my_package.my_module:load.")
    package = parts[1].partition(".")[0]
    with _failing(source), _searching(folder):
        if package in sys.modules and PathFinder.find_spec(package, [str(folder)]):
            raise Refused(f"{source} cannot be imported, since another module is named {package}. Rename yours.")
        spec = importlib.util.find_spec(parts[1])
    if spec is None or not spec.has_location:
        raise Refused(f"There is no module {parts[1]}, in {folder} or among the installed packages.")
    return OwnCheckpoint(parts[1], parts[2], folder, Path(str(spec.origin)))


@contextmanager
def _searching(folder: Path) -> Iterator[None]:
    """What is imported from the folder is forgotten afterwards, since another study may use the same names."""
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in set(sys.modules) - before:
            package = name.partition(".")[0]
            if package not in before and ((folder / package).is_dir() or (folder / f"{package}.py").is_file()):
                del sys.modules[name]


@contextmanager
def _failing(source: str) -> Iterator[None]:
    try:
        yield
    except Refused:
        raise
    except (Exception, SystemExit) as error:
        raise Refused(f"{source} failed with {type(error).__name__}: {error}") from error
