"""Text files and JSON records as people save them."""

import csv
import json
import mimetypes
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from annotation.errors import Refused

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".zst")
_ITEM_SEPARATOR = re.compile(r"\s*(,?)\s*")


@contextmanager
def open_text(path: Path, shown_name: str = "") -> Iterator[TextIO]:
    name = shown_name or path.name
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise not_text(name) from error
    except csv.Error as error:
        raise Refused(f"{name} is not a readable table: {error}.") from error
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from error


def not_text(name: str) -> Refused:
    """The refusal of a file that is not UTF-8 text, with the advice that its name suggests."""
    ending = Path(name).suffix.lower()
    if ending in _WORKBOOKS:
        return Refused(f"{name} is a spreadsheet workbook, not text. Save its sheet as CSV, in UTF-8.")
    if ending in _ARCHIVES or ending in mimetypes.encodings_map:
        return Refused(f"{name} is compressed. Unpack it first.")
    return Refused(
        f"{name} is not UTF-8 text. If it is text, save it again with the UTF-8 encoding. "
        "If it is compressed or a workbook, unpack it or save it as text."
    )


def holds_json_list(file: TextIO) -> bool:
    """Whether the file is one JSON list of objects or strings, and not a record on each line."""
    start = file.read(1000)
    file.seek(0)
    return bool(re.match(r'\s*\[\s*[{"\]]', start))


def json_list_items(file: TextIO, name: str) -> Iterator[Any]:
    """One at a time, so that a reader can stop at its limit."""
    text = file.read().strip()
    decoder = json.JSONDecoder()
    position = len(text) - len(text[1:].lstrip())
    has_more = not text.startswith("]", position)
    try:
        while has_more:
            item, position = decoder.raw_decode(text, position)
            yield item
            separator = _ITEM_SEPARATOR.match(text, position)
            assert separator
            position = separator.end()
            has_more = bool(separator[1])
        if text[position : position + 2] != "]":
            raise json.JSONDecodeError("Expecting ',' or the list's end", text, position)
    except (ValueError, RecursionError) as error:
        raise Refused(f"{name} is not a whole JSON list: {error}.") from None


def storable(text: str) -> str:
    """A model, a server or JSON can give a NUL or half a surrogate pair, and no database takes both."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()
