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
from analysis.report.methods_text import methods_text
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
        return {"answers.csv": self._answers, "methods.md": self._methods, **self._all_tables}

    def _answers(self) -> Content:
        tables = {}
        for round in self.rounds:
            text = "".join(rows.answer_lines(round, names=self.names))
            tables[round.name] = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
        # Its cells were made safe for spreadsheets when each round wrote them.
        yield join_answers(tables).to_csv(index=False, lineterminator="\r\n")

    def _methods(self) -> Content:
        status = self.results.status
        yield f"# Methods of the rounds {listed([round.name for round in self.rounds])}, as one study\n\n"
        for warning in statements.warnings(status):
            yield f"**{warning}**\n\n"
        yield " ".join(statements.summary(status))
        yield " Methods were tested against each other only within the rounds that they share. Each round follows.\n"
        for round in self.rounds:
            yield "\n" + methods_text(round, Export(round).results)

    def _fill(self, archive: zipfile.ZipFile) -> None:
        with snapshot():
            now = replace(self, rounds=[find_round(round.name) for round in self.rounds])
            now.add_bundle_to(archive, "study")
            for round in now.rounds:
                Export(round, self.names).add_bundle_to(archive, f"study/rounds/{round.name}")
