"""The files that hold results, whether of one round or of several as one study."""

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from tempfile import TemporaryFile

from analysis.core import AnyResults
from analysis.formats import plain, statements
from analysis.formats.contents import all_tables
from analysis.formats.latex import as_latex, table_as_latex
from analysis.formats.prose import Document, prose_as_latex, prose_as_markdown
from analysis.formats.table import Table
from analysis.outcomes import whole_results
from analysis.report import drawing
from analysis.report.file import report_file
from annotation.errors import Refused
from annotation.models import Round

Content = Iterable[str | bytes]
Files = dict[str, Callable[[], Content]]
SINGLE_TABLE = re.compile(r"table[-\d][a-z\d-]*\.tex")


class ResultFiles:
    rounds: list[Round]
    table2_models: list[str] | None

    @cached_property
    def results(self) -> AnyResults:
        return whole_results(self.rounds, self.table2_models)

    @property
    def bundled(self) -> Files:
        """The files of a paper's supplement."""
        raise NotImplementedError

    @cached_property
    def files(self) -> Files:
        return {**self._fixed_files, **self._single_tables}

    def has(self, name: str) -> bool:
        return name in self._among(name)

    def content(self, name: str) -> Iterator[bytes]:
        self._require_known([name])
        return encoded(self._among(name)[name]())

    def _among(self, name: str) -> Files:
        """Which tables there are is known only from the results, which other files need not wait for."""
        return self._single_tables if SINGLE_TABLE.fullmatch(name) else self._fixed_files

    def _require_known(self, names: Iterable[str]) -> None:
        for name in names:
            if not self.has(name):
                raise Refused(f"There is no export {name!r}. The files are: {', '.join(self.files)}.")

    @cached_property
    def _fixed_files(self) -> Files:
        files = dict(self.bundled)
        for name in drawing.figure_names(self.rounds):
            for kind in ("svg", "pdf"):
                files[f"figure-{name}.{kind}"] = partial(self._figure, name, kind)
        files["report.html"] = lambda: [report_file(self.rounds, self.results)]
        files["bundle.zip"] = self._zip
        return files

    @cached_property
    def _single_tables(self) -> Files:
        files: Files = {}
        for table in all_tables(self.results):
            name = table.key if table.key.startswith("table") else f"table-{table.key}"
            files[f"{name.replace('_', '-')}.tex"] = partial(self._single_table, table)
        return files

    @property
    def _for_a_paper(self) -> Files:
        return {
            "methods.md": lambda: [prose_as_markdown(self._methods())],
            "methods.tex": lambda: [prose_as_latex(self._methods())],
            "tables.csv": lambda: [plain.as_csv(self.results)],
            "tables.json": lambda: [plain.as_json(self.results)],
            "tables.md": lambda: [plain.as_markdown(self.results)],
            "tables.tex": lambda: [as_latex(self.results)],
            "tables.xlsx": self._workbook,
        }

    def _single_table(self, table: Table) -> Content:
        return [table_as_latex(table, statements.warnings(self.results.status))]

    def _workbook(self) -> Content:
        from analysis.formats.workbook import as_workbook

        return [as_workbook(self.results)]

    def _figure(self, name: str, kind: str) -> Content:
        return [drawing.draw_figure(self.rounds, lambda: self.results, name, kind)]

    def _methods(self) -> Document:
        raise NotImplementedError

    def _fill(self, archive: zipfile.ZipFile) -> None:
        raise NotImplementedError

    def add_bundle_to(self, archive: zipfile.ZipFile, folder: str) -> None:
        for name in sorted(self.bundled):
            with archive.open(f"{folder}/{name}", "w", force_zip64=True) as member:
                member.writelines(self.content(name))

    def _zip(self) -> Content:
        with TemporaryFile() as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                self._fill(archive)
            file.seek(0)
            yield from iter(partial(file.read, 1 << 20), b"")


def encoded(content: Content) -> Iterator[bytes]:
    return (chunk.encode() if isinstance(chunk, str) else chunk for chunk in content)
