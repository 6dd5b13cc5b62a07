"""The downloads of several rounds that are read as one study."""

import io
import zipfile
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from analysis import rows
from analysis.core import join_answers
from analysis.exports import Export
from analysis.formats import statements
from analysis.formats.prose import Caution, Document, Heading, Paragraph
from analysis.report.methods_text import methods_of
from analysis.result_files import Content, Files, ResultFiles
from annotation.lib.bulk import snapshot
from annotation.lib.phrases import listed
from annotation.models import Round
from annotation.rounds.lifecycle import find_round


@dataclass
class JointExport(ResultFiles):
    rounds: list[Round]
    names: bool = False
    table2_models: list[str] | None = None

    @cached_property
    def bundled(self) -> Files:
        return {"answers.csv": self._answers, **self._for_a_paper}

    def _answers(self) -> Content:
        tables = {}
        for round in self.rounds:
            text = "".join(rows.answer_lines(round, names=self.names))
            tables[round.name] = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
        # Its cells were made safe for spreadsheets when each round wrote them.
        yield join_answers(tables).to_csv(index=False, lineterminator="\r\n")

    def _methods(self) -> Document:
        status = self.results.status
        tested = "Methods were tested against each other only within the rounds that they share. Each round follows."
        blocks: Document = [
            Heading(f"Methods of the rounds {listed([round.name for round in self.rounds])}, as one study", 1),
            *map(Caution, statements.warnings(status)),
            Paragraph(" ".join([*statements.summary(status), tested])),
        ]
        for round in self.rounds:
            blocks += methods_of(round, Export(round).results)
        return blocks

    def _fill(self, archive: zipfile.ZipFile) -> None:
        with snapshot():
            now = replace(self, rounds=[find_round(round.name) for round in self.rounds])
            now.add_bundle_to(archive, "study")
            for round in now.rounds:
                Export(round, self.names).add_bundle_to(archive, f"study/rounds/{round.name}")
