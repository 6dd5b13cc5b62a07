"""Reading sentences from text, CSV, JSON Lines and Parquet, in one pass and bounded memory."""

import csv
import hashlib
import heapq
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from annotation.errors import Refused
from annotation.sheets import find_header, open_text, plain_name
from generation.inputs.checkpoints import STARTER

MOST_CHARACTERS = 1000
# Taken when no column is named. The last two are SNLI's, in its Parquet and its own files.
USUAL_COLUMNS = ("text", "sentence", "premise", "sentence1")


def find_corpus(source: str | Path) -> Path:
    """`starter`, a file, or `hf://[datasets/]OWNER/NAME[@REVISION]/FILE`."""
    if source == "starter":
        return STARTER / "corpus.txt"
    if str(source).startswith("hf://"):
        return _download(str(source))
    path = Path(source).expanduser()
    if not path.is_file():
        raise Refused(f"The corpus file {source} does not exist.")
    return path


@dataclass
class Corpus:
    """Iterating yields the usable sentences, and counts the others."""

    path: Path
    column: str | None = None
    blank: int = 0
    too_long: int = 0

    def __iter__(self) -> Iterator[str]:
        self.blank = self.too_long = 0
        for cell in self._cells():
            sentence = " ".join(cell.split())
            if "\0" in sentence:
                raise Refused(f"{self.path.name} is not UTF-8 text. Save it again with the UTF-8 encoding.")
            if len(cell) > MOST_CHARACTERS:
                self.too_long += 1
            elif not sentence:
                self.blank += 1
            else:
                yield sentence

    def _cells(self) -> Iterator[str]:
        readers = {".csv": _table, ".tsv": _table, ".jsonl": _json_lines, ".json": _json_lines, ".parquet": _parquet}
        if reader := readers.get(self.path.suffix.lower()):
            return reader(self.path, self.column)
        with open_text(self.path) as file:  # SNLI's .txt files are tables
            names = [plain_name(cell) for cell in file.readline(MOST_CHARACTERS).split("\t")]
        is_table = self.column or (len(names) > 1 and set(names) & set(USUAL_COLUMNS))
        return _table(self.path, self.column) if is_table else _lines(self.path)


def draw(sentences: Iterable[str], count: int, seed: int) -> list[str]:
    """Up to `count` distinct sentences in random order, whatever order the file has them in.

    Those with the highest seeded hash are kept, so a repeated line (SNLI repeats each premise) counts once.
    """
    key = str(seed).encode()
    heap: list[tuple[bytes, str]] = []
    kept: set[str] = set()
    for sentence in sentences:
        if sentence not in kept:
            kept.add(sentence)
            heapq.heappush(heap, (hashlib.blake2b(sentence.encode(), digest_size=8, key=key).digest(), sentence))
            if len(heap) > count:
                kept.remove(heapq.heappop(heap)[1])
    return [sentence for _, sentence in sorted(heap, reverse=True)]


def count_distinct(sentences: Iterable[str], enough: int) -> int:
    seen: set[str] = set()
    for sentence in sentences:
        seen.add(sentence)
        if len(seen) >= enough:
            break
    return len(seen)


def _lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        read = partial(file.readline, MOST_CHARACTERS + 1)
        for line in iter(read, ""):
            yield line.removesuffix("\n")
            while line and not line.endswith("\n"):  # the rest of an over-long line is never held whole
                line = read()


def _table(path: Path, column: str | None) -> Iterator[str]:
    wanted = [plain_name(column)] if column else USUAL_COLUMNS
    header = find_header(path, lambda names: any(name in names for name in wanted))
    place = header.names.index(_choose_column(path, header.names, column))
    # Tab-separated corpora, SNLI's among them, leave quotation marks in their sentences unescaped.
    with open_text(path) as file:
        if header.separator == "\t":
            rows: Iterator[list[str]] = (_unquote_cells(line) for line in file)
        else:
            rows = csv.reader(file, delimiter=header.separator, skipinitialspace=True, strict=True)
        for number, row in enumerate(islice(rows, header.rows_above + 1, None), header.rows_above + 2):
            if any(row[len(header.names) :]):
                raise Refused(f"Row {number} of {path.name} has more cells than its header. Quote cells with commas.")
            yield row[place] if place < len(row) else ""


def _unquote_cells(line: str) -> list[str]:
    cells = line.removesuffix("\n").split("\t")
    return [cell[1:-1].replace('""', '"') if cell[:1] == cell[-1:] == '"' else cell for cell in cells]


def _json_lines(path: Path, column: str | None) -> Iterator[str]:
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            try:
                record = json.loads(line) if line.strip() else ""
            except ValueError as error:
                raise Refused(f"Line {number} of {path.name} is not JSON: {error}.") from error
            if isinstance(record, dict):
                column = (
                    column if column in record else _choose_column(path, list(record), column, f"Line {number} of ")
                )
                record = record[column]
            yield _text(record, f"Line {number} of {path.name}")


def _parquet(path: Path, column: str | None) -> Iterator[str]:
    from pyarrow import ArrowException, parquet

    try:
        file = parquet.ParquetFile(path)
        name = _choose_column(path, file.schema_arrow.names, column)
        for batch in file.iter_batches(columns=[name]):
            yield from (_text(cell, f"The column {name!r} of {path.name}") for cell in batch[0].to_pylist())
    except ArrowException as error:
        raise Refused(f"{path.name} is not a readable Parquet file: {error}") from error


def _text(value: object, where: str) -> str:
    if value is not None and not isinstance(value, str):
        raise Refused(f"{where} holds {value!r:.40}, which is not a sentence.")
    return (value or "").encode(errors="replace").decode()  # JSON can spell half a surrogate pair


def _choose_column(path: Path, names: list[str], column: str | None, where: str = "") -> str:
    by_plain_name = {plain_name(name): name for name in names}
    for wanted in [plain_name(column)] if column else USUAL_COLUMNS:
        if wanted in by_plain_name:
            return by_plain_name[wanted]
    problem = f"has no column {column!r}" if column else "needs `column` to say where its sentences are"
    raise Refused(f"{where}{path.name} {problem}. Its columns are: {', '.join(names)[:300]}.")


def _download(address: str) -> Path:
    from huggingface_hub import hf_hub_download, parse_hf_uri

    try:
        uri = parse_hf_uri(address)
        if uri.path_in_repo:
            return Path(hf_hub_download(uri.id, uri.path_in_repo, repo_type=uri.type, revision=uri.revision))
    except Exception as error:  # its failures share no base class: HTTP, network, validation and cache errors
        raise Refused(f"{address} could not be fetched: {str(error).strip().splitlines()[0]}") from error
    raise Refused(f"{address} must name a file, as in hf://datasets/OWNER/NAME/FILE.")
