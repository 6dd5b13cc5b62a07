"""Every file that a round can be exported as. The page, the command and the API all ask here."""

import json
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
import safetensors.numpy
import tomli_w

from analysis import report, rows
from analysis.core import Results
from analysis.formats import plain
from analysis.formats.latex import as_latex
from analysis.methods import methods_text
from analysis.report_file import report_file
from annotation.bulk import snapshot
from annotation.errors import Refused
from annotation.models import Round
from annotation.rounds import own_instruction
from annotation.sheets import csv_chunks
from annotation.vocabulary import category_label

FORMAT_VERSION = 1
Content = Iterable[str | bytes]


@dataclass
class Export:
    round: Round
    names: bool = False
    table2_models: list[str] | None = None

    def __post_init__(self) -> None:
        rows.require_generated(self.round)

    @cached_property
    def results(self) -> Results:
        return rows.results_of(self.round, self.table2_models)

    @cached_property
    def bundled(self) -> dict[str, Callable[[], Content]]:
        """The files of a paper's supplement."""
        round = self.round
        return {
            "answers.csv": lambda: rows.answer_lines(round, names=self.names),
            "excluded-answers.csv": lambda: rows.answer_lines(round, names=self.names, excluded=True),
            "exclusions.csv": self._exclusions,
            "directions.csv": self._directions,
            "tasks.jsonl": lambda: rows.task_lines(round),
            "study.toml": self._study,
            "provenance.json": self._provenance,
            "instruction.md": self._instruction,
            "methods.md": lambda: [methods_text(round, self.results.status)],
            "tables.csv": lambda: [plain.as_csv(self.results)],
            "tables.json": lambda: [plain.as_json(self.results)],
            "tables.md": lambda: [plain.as_markdown(self.results)],
            "tables.tex": lambda: [as_latex(self.results)],
            "tables.xlsx": self._workbook,
            **({"vectors.safetensors": self._vectors} if round.provenance.get("models") else {}),
        }

    @cached_property
    def files(self) -> dict[str, Callable[[], Content]]:
        figures = {
            f"figure-{name}.{kind}": partial(self._figure, name, kind)
            for name in report.figure_names(self.round)
            for kind in ("svg", "pdf")
        }
        whole = {"report.html": lambda: [report_file(self.round, self.results)], "bundle.zip": self._zip}
        return {**self.bundled, **figures, **whole}

    def content(self, name: str) -> Iterator[bytes]:
        if name not in self.files:
            raise Refused(f"There is no export {name!r}. The files are: {', '.join(self.files)}.")
        return (chunk.encode() if isinstance(chunk, str) else chunk for chunk in self.files[name]())

    def write(self, folder: Path, names: Sequence[str] = ()) -> list[str]:
        """The named files or else the bundle, with their provenance. None reaches `folder` until all are whole."""
        ours = self._made(folder)
        # A report or figure left from an earlier export would contradict the new answers beside it.
        earlier = [name for name in self.files if ours and (folder / name).exists()]
        wanted = {"provenance.json", *(names or [*self.bundled, *earlier])}
        names = sorted(wanted)
        if not ours and (taken := [name for name in names if (folder / name).exists()]):
            raise Refused(
                f"{folder / taken[0]} exists, and is not from an export of this round. Choose another folder."
            )
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        with TemporaryDirectory(dir=nearest, prefix=".") as drafts:
            with snapshot():  # people may be answering, and the tables must be those of the answers beside them
                now = replace(self)
                for name in names:
                    content = now.content(name)
                    with Path(drafts, name).open("wb") as file:
                        file.writelines(content)
            folder.mkdir(parents=True, exist_ok=True)
            for name in names:
                shutil.move(Path(drafts, name), folder / name)
        return names

    def _made(self, folder: Path) -> bool:
        try:
            return self._identity.items() <= json.loads((folder / "provenance.json").read_bytes()).items()
        except (OSError, ValueError, AttributeError):
            return False

    @property
    def _identity(self) -> dict[str, str]:
        return {"round": self.round.name, "created_at": self.round.created_at.isoformat()}

    def _provenance(self) -> Content:
        round = self.round
        content = {
            "format_version": FORMAT_VERSION,
            **self._identity,
            "opened_at": round.opened_at and round.opened_at.isoformat(),
            "state": round.state,
            "simulated": round.simulated,
            "exported_with": {"latentjury": version("latentjury")},
            "models": round.provenance.get("models", {}),
        }
        yield json.dumps(content, indent=2) + "\n"

    def _study(self) -> Content:
        study = {**self.round.study, "instruction": own_instruction(self.round), "categories": self.round.categories}
        if "crowd" in study:  # whoever has the code can claim to have finished
            study["crowd"] = {**study["crowd"], "completion_code": "withheld"}
        yield "# SIMULATED: no person gave this round's answers.\n" * self.round.simulated
        yield tomli_w.dumps({**study, "instruction": study.pop("instruction")}, multiline_strings=True)

    def _instruction(self) -> Content:
        yield "**SIMULATED: no person read this instruction.**\n\n" * self.round.simulated
        yield self.round.instruction.rstrip() + "\n\n## Categories\n\n"
        for category in self.round.categories:
            hint = f": {plain.markdown_text(category['hint'])}" if category["hint"] else ""
            yield f"- **{plain.markdown_text(category_label(category['name']))}**{hint}\n"

    def _directions(self) -> Content:
        table = rows.direction_table(self.round.directions.all(), self.results).drop(columns="id")
        table = table.rename(columns={"description": "computed_description"})
        table = table.assign(stop=self.round.rules.stop, simulated=self.round.simulated)
        return csv_chunks(list(table.columns), table.astype(object).where(table.notna(), None).to_numpy().tolist())

    def _exclusions(self) -> Content:
        labels = rows.annotator_labels(self.round, self.names)
        excluded = self.round.annotators.exclude(exclusion="").order_by("number").values_list("pk", "exclusion")
        lines = [(labels[pk], reason, self.round.simulated) for pk, reason in excluded]
        return csv_chunks(("annotator", "reason", "simulated"), lines)

    def _vectors(self) -> Content:
        matrices = defaultdict(list)
        for model, method, vector in self.round.directions.order_by("number").values_list("model", "method", "vector"):
            matrices[f"{model}/{method}"].append(np.frombuffer(vector or b"", "<f4"))
        mark = {"simulated": str(self.round.simulated).lower()}
        return [safetensors.numpy.save({name: np.stack(rows) for name, rows in matrices.items()}, mark)]

    def _workbook(self) -> Content:
        from analysis.formats.workbook import as_workbook

        return [as_workbook(self.results)]

    def _figure(self, name: str, kind: str) -> Content:
        return [report.draw_figure(self.round, lambda: self.results, name, kind)]

    def _zip(self) -> Content:
        with TemporaryDirectory() as folder, TemporaryFile() as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for name in self.write(Path(folder)):
                    archive.write(Path(folder, name), f"{self.round.name}/{name}")
            file.seek(0)
            yield from iter(partial(file.read, 1 << 20), b"")
