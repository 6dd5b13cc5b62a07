"""Every file that a round can be exported as. The page, the command and the API all ask here."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import safetensors.numpy
import tomli_w

from analysis import rows
from analysis.core import AnyResults
from analysis.formats import plain
from analysis.formats.latex import as_latex
from analysis.public_study import public_study
from analysis.report import drawing
from analysis.report.ethics_text import ethics_text
from analysis.report.file import report_file
from analysis.report.methods_text import methods_text
from annotation.errors import Refused
from annotation.lib.bulk import snapshot
from annotation.lib.files import replacing
from annotation.lib.sheets import csv_chunks
from annotation.models import Round
from annotation.panel.paying import participant_lines
from annotation.panel.progress import panel_progress
from annotation.protocol.forms.paper import category_label
from annotation.protocol.provenance import CausalRecord
from annotation.rounds.lifecycle import find_round

FORMAT_VERSION = 1
PROVENANCE = "provenance.json"
PARTICIPANTS = "participants.csv"
Content = Iterable[str | bytes]


@dataclass
class Export:
    round: Round
    names: bool = False
    table2_models: list[str] | None = None

    def __post_init__(self) -> None:
        rows.require_generated(self.round)

    @cached_property
    def results(self) -> AnyResults:
        return rows.results_of(self.round, self.table2_models)

    @cached_property
    def bundled(self) -> dict[str, Callable[[], Content]]:
        """The files of a paper's supplement."""
        round = self.round
        files: dict[str, Callable[[], Content]] = {
            "answers.csv": lambda: rows.answer_lines(round, names=self.names),
            "excluded-answers.csv": lambda: rows.answer_lines(round, names=self.names, set_aside=True),
            "exclusions.csv": self._exclusions,
            "directions.csv": self._directions,
            "tasks.jsonl": lambda: rows.task_lines(round),
            "study.toml": self._study,
            PROVENANCE: lambda: self._provenance(self.bundled),
            "instruction.md": self._instruction,
            "ethics.md": lambda: [ethics_text(round, keep_names=self.names)],
            "methods.md": lambda: [methods_text(round, self.results)],
            "tables.csv": lambda: [plain.as_csv(self.results)],
            "tables.json": lambda: [plain.as_json(self.results)],
            "tables.md": lambda: [plain.as_markdown(self.results)],
            "tables.tex": lambda: [as_latex(self.results)],
            "tables.xlsx": self._workbook,
        }
        if self.names and not round.simulated:
            files[PARTICIPANTS] = lambda: participant_lines(round, panel_progress(round))
        if round.is_generated:
            files["vectors.safetensors"] = self._vectors
        return files

    @cached_property
    def files(self) -> dict[str, Callable[[], Content]]:
        figures = {
            f"figure-{name}.{kind}": partial(self._figure, name, kind)
            for name in drawing.figure_captions(self.round)
            for kind in ("svg", "pdf")
        }
        whole = {"report.html": lambda: [report_file(self.round, self.results)], "bundle.zip": self._zip}
        return {**self.bundled, **figures, **whole}

    def content(self, name: str) -> Iterator[bytes]:
        self._require_known([name])
        return _encoded(self.files[name]())

    def write(self, folder: Path, names: Sequence[str] = ()) -> list[str]:
        """The named files or else the bundle, with their provenance. None takes its place until all are whole."""
        self._require_known(names)
        ours = self._written_earlier(folder)
        # Names from an earlier export must not stay behind in a bundle that is now meant to have none.
        is_named_no_more = PARTICIPANTS in ours and not self.names and not names
        if is_named_no_more:
            ours.remove(PARTICIPANTS)
        # A report or figure left from an earlier export would contradict the new answers beside it.
        names = sorted({PROVENANCE, *(names or [*self.bundled, *ours])})
        for name in names:
            if (folder / name).exists() and name not in ours:
                raise Refused(f"{folder / name} exists, and no export of this round lists it. Choose another folder.")
        with ExitStack() as drafts, self._one_moment() as now:
            for name in sorted(names, key=lambda name: name == PROVENANCE):  # it is the first to take its place
                content = now._provenance({*names, *ours}) if name == PROVENANCE else now.files[name]()
                with drafts.enter_context(replacing(folder / name)).open("wb") as file:
                    file.writelines(_encoded(content))
        if is_named_no_more:
            (folder / PARTICIPANTS).unlink()
        return names

    @contextmanager
    def _one_moment(self) -> Iterator["Export"]:
        """People may be answering, and the tables must be those of the answers beside them."""
        with snapshot():
            now = replace(self, round=find_round(self.round.name))
            if now.table2_models:
                now.results  # noqa: B018 - an unknown model must be refused before anything is written
            yield now

    def _require_known(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.files:
                raise Refused(f"There is no export {name!r}. The files are: {', '.join(self.files)}.")

    def _written_earlier(self, folder: Path) -> set[str]:
        """The files in `folder` that an export of this round wrote, as its provenance lists them."""
        try:
            provenance = json.loads((folder / PROVENANCE).read_bytes())
            if not self._identity.items() <= provenance.items():
                return set()
            listed = {PROVENANCE, *provenance.get("files", ())}
        except (OSError, ValueError, AttributeError, TypeError):
            return set()
        return {name for name in (*self.files, PARTICIPANTS) if name in listed and (folder / name).exists()}

    @property
    def _identity(self) -> dict[str, str]:
        return {"round": self.round.name, "created_at": self.round.created_at.isoformat()}

    def _provenance(self, files: Iterable[str]) -> Content:
        round = self.round
        content = {
            "format_version": FORMAT_VERSION,
            **self._identity,
            "opened_at": round.opened_at and round.opened_at.isoformat(),
            "state": round.state,
            "simulated": round.simulated,
            "exported_with": {"latentjury": version("latentjury")},
            "files": sorted(files),
            "models": round.provenance.model_dump(mode="json")["models"],
        }
        yield json.dumps(content, indent=2) + "\n"

    def _study(self) -> Content:
        yield "# SIMULATED: no person gave this round's answers.\n" * self.round.simulated
        yield tomli_w.dumps(public_study(self.round, keep_names=self.names), multiline_strings=True)

    def _instruction(self) -> Content:
        round = self.round
        study = public_study(round, keep_names=self.names)
        yield "**SIMULATED: no person read this instruction.**\n\n" * round.simulated
        yield (study["instruction"] or round.instruction).rstrip() + "\n"
        if not round.rules.asks_concept:
            yield "\n## Categories\n\n"
            for category in study["categories"]:
                hint = f": {plain.markdown_text(category['hint'])}" if category["hint"] else ""
                yield f"- **{plain.markdown_text(category_label(category['name']))}**{hint}\n"
        if round.rules.questions:
            yield "\n## Further questions\n\n"
            for question in round.rules.questions:
                yield (
                    (
                        f"- **{plain.markdown_text(question.text)}** "
                        f"{plain.markdown_text(' · '.join(question.options))}"
                    ).rstrip()
                    + "\n"
                )

    def _directions(self) -> Content:
        table = rows.direction_table(self.round.directions.all(), self.results).drop(columns="id")
        table = table.rename(columns={"description": "computed_description"})
        table = table.assign(stop=self.round.rules.stop, simulated=self.round.simulated)
        return csv_chunks(list(table.columns), table.astype(object).where(table.notna(), None).to_numpy().tolist())

    def _exclusions(self) -> Content:
        lines = []
        for person in rows.set_aside_counts(self.round, names=self.names):
            if person.exclusion:
                lines.append((person.annotator, person.exclusion, self.round.simulated, person.answers))
        return csv_chunks(("annotator", "reason", "simulated", "answers"), lines)

    def _vectors(self) -> Content:
        """Each matrix's layer and labels, where it has any, are in the metadata under its name."""
        vectors = defaultdict(list)
        facts: dict[str, dict[str, Any]] = defaultdict(dict)
        for direction in self.round.directions.real().order_by(*rows.direction_order()):
            name = f"{direction.model}/{direction.method}"
            vectors[name].append(np.frombuffer(direction.vector or b"", "<f4"))
            if direction.label is not None:
                facts[name].setdefault("labels", []).append(direction.label)
            if isinstance(record := self.round.provenance.models[direction.model], CausalRecord):
                facts[name]["layer"] = record.layer
        metadata = {name: json.dumps(found) for name, found in facts.items()}
        metadata["simulated"] = str(self.round.simulated).lower()
        return [safetensors.numpy.save({name: np.stack(found) for name, found in vectors.items()}, metadata)]

    def _workbook(self) -> Content:
        from analysis.formats.workbook import as_workbook

        return [as_workbook(self.results)]

    def _figure(self, name: str, kind: str) -> Content:
        return [drawing.draw_figure(self.round, lambda: self.results, name, kind)]

    def _zip(self) -> Content:
        with TemporaryFile() as file:
            with (
                zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
                self._one_moment() as now,
            ):
                for name in sorted(now.bundled):
                    with archive.open(f"{self.round.name}/{name}", "w", force_zip64=True) as member:
                        member.writelines(now.content(name))
            file.seek(0)
            yield from iter(partial(file.read, 1 << 20), b"")


def _encoded(content: Content) -> Iterator[bytes]:
    return (chunk.encode() if isinstance(chunk, str) else chunk for chunk in content)
