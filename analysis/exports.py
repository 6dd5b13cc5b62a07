"""Every file that a round can be exported as. The page, the command and the API all ask here."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import tomli_w

from analysis import rows
from analysis.formats import plain
from analysis.formats.prose import Document
from analysis.judge_rows import judge_answer_lines, judge_prompts
from analysis.public_study import public_study
from analysis.report.ethics_text import ethics_text
from analysis.report.methods_text import methods_of
from analysis.result_files import SINGLE_TABLE, Content, Files, ResultFiles, encoded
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
JUDGE_ANSWERS = "judge-answers.csv"
JUDGE_PROMPT = "judge-prompt.txt"


@dataclass
class Export(ResultFiles):
    round: Round
    names: bool = False
    table2_models: list[str] | None = None

    def __post_init__(self) -> None:
        rows.require_tasks(self.round)
        self.rounds = [self.round]

    @cached_property
    def bundled(self) -> Files:
        round = self.round
        files: Files = {
            "answers.csv": lambda: rows.answer_lines(round, names=self.names),
            "excluded-answers.csv": lambda: rows.answer_lines(round, names=self.names, set_aside=True),
            "exclusions.csv": self._exclusions,
            "directions.csv": self._directions,
            "tasks.jsonl": lambda: rows.task_lines(round),
            "study.toml": self._study,
            PROVENANCE: lambda: self._provenance(self.bundled),
            "instruction.md": self._instruction,
            "ethics.md": lambda: [ethics_text(round, keep_names=self.names)],
            **self._for_a_paper,
        }
        if round.judges.exists():
            files[JUDGE_ANSWERS] = lambda: judge_answer_lines(round)
            files[JUDGE_PROMPT] = lambda: judge_prompts(round)
        if self.names and not round.simulated:
            files[PARTICIPANTS] = lambda: participant_lines(round, panel_progress(round))
        if round.is_generated:
            files["vectors.safetensors"] = self._vectors
        return files

    def write(self, folder: Path, names: Sequence[str] = ()) -> list[str]:
        """The named files or else the bundle, with their provenance. None takes its place until all are whole."""
        self._require_known(names)
        ours = self._written_earlier(folder)
        if PARTICIPANTS in ours and not names and not self.has(PARTICIPANTS):  # it may be the only list of whom to pay
            raise Refused(f"{folder} holds an export with names. Give --names again, or choose another folder.")
        # A file that the round no longer has must not stay behind.
        outdated = set() if names else {name for name in ours if not self.has(name)}
        ours -= outdated
        # A report or figure left from an earlier export would contradict the new answers beside it.
        names = sorted({PROVENANCE, *(names or [*self.bundled, *ours])})
        for name in names:
            if (folder / name).exists() and name not in ours:
                raise Refused(f"{folder / name} exists, and no export of this round lists it. Choose another folder.")
        with ExitStack() as drafts, self._one_moment() as now:
            for name in sorted(names, key=lambda name: name == PROVENANCE):  # it is the first to take its place
                content = now._provenance({*names, *ours}) if name == PROVENANCE else now.content(name)
                with drafts.enter_context(replacing(folder / name)).open("wb") as file:
                    file.writelines(encoded(content))
        for name in outdated:
            (folder / name).unlink()
        return names

    @contextmanager
    def _one_moment(self) -> Iterator["Export"]:
        """People may be answering, and the tables must be those of the answers beside them."""
        with snapshot():
            now = replace(self, round=find_round(self.round.name))
            if now.table2_models:
                now.results  # noqa: B018 - an unknown model must be refused before anything is written
            yield now

    def _written_earlier(self, folder: Path) -> set[str]:
        """The files in `folder` that an export of this round wrote, as its provenance lists them."""
        try:
            provenance = json.loads((folder / PROVENANCE).read_bytes())
            if not self._identity.items() <= provenance.items():
                return set()
            listed = {PROVENANCE, *provenance.get("files", ())}
        except (OSError, ValueError, AttributeError, TypeError):
            return set()
        possible = {*self._fixed_files, PARTICIPANTS, JUDGE_ANSWERS, JUDGE_PROMPT}
        possible.update(filter(SINGLE_TABLE.fullmatch, map(str, listed)))
        return {name for name in possible if name in listed and (folder / name).exists()}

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

    def _methods(self) -> Document:
        return methods_of(self.round, self.results)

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
                options = plain.markdown_text(" · ".join(question.options))
                yield f"- **{plain.markdown_text(question.text)}** {options}".rstrip() + "\n"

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

    def _fill(self, archive: zipfile.ZipFile) -> None:
        with self._one_moment() as now:
            now.add_bundle_to(archive, self.round.name)
