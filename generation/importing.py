"""A round from tasks that were made elsewhere."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from annotation.errors import Refused
from annotation.lib.bulk import insert_rows
from annotation.lib.locks import writing_in_turns
from annotation.lib.names import find_clash, name_key, spellings
from annotation.models import Direction, Round, Task
from annotation.protocol.forms.concept import orientations
from annotation.protocol.methods import DECOY, METHODS, MOST_GROUPS
from annotation.protocol.provenance import Provenance
from annotation.protocol.rules import Rules
from annotation.protocol.shape import Grid, size_of, symmetric_levels
from annotation.rounds.decoys import add_decoys
from annotation.rounds.drafts import drafting
from annotation.rounds.lifecycle import require_free_name
from generation.task_files import TaskLine, read_lines

MOST_TASKS_PER_DIRECTION = 1000
DIRECTION_FIELDS = ("model", "method", "number", "label", "concept", "decoy", "extras", "task_count", "no_effect")
TASK_FIELDS = ("round", "direction", "number", "sentences", "prompts", "extras", "concept", "turned")
DirectionKey = tuple[str, str, int]


class ReadTask(NamedTuple):
    sentences: Grid
    prompts: list[str] | None
    extras: str


@dataclass
class ReadDirection:
    label: int | str | None = None
    concept: str | None = None
    decoy: bool = False
    extras: str = ""
    tasks: dict[int, ReadTask] = field(default_factory=dict)

    @property
    def sentences(self) -> Grid:
        return [versions for task in self.tasks.values() for versions in task.sentences]


@dataclass
class ReadFile:
    name: str
    directions: dict[DirectionKey, ReadDirection] = field(default_factory=lambda: defaultdict(ReadDirection))
    first: ReadTask | None = None  # whose shape all must have
    levels: list[int] | None = None


def import_round(rules: Rules, path: Path, *, actor: str, shown_name: str = "") -> Round:
    """All of the file, or nothing."""
    require_free_name(rules.name)
    read = _read(path, shown_name or path.name, rules)
    own_decoys = Counter(model for (model, _, _), direction in read.directions.items() if direction.decoy)
    rules = _settled(rules, read, max(own_decoys.values(), default=rules.decoys))
    task_counts = [len(direction.tasks) for direction in read.directions.values()]
    without_decoys = [] if own_decoys or not rules.decoys else sorted({model for model, _, _ in read.directions})
    rules.check_size(sum(task_counts) + len(without_decoys) * rules.decoys * max(task_counts))
    directions = list(_direction_rows(read, rules))
    provenance = Provenance(imported_decoys=bool(own_decoys))
    with (
        drafting(rules, actor=actor, state=Round.State.READY, provenance=provenance) as round,
        writing_in_turns() as give_way,
    ):
        rows = ((round.pk, *row) for row in directions)
        insert_rows(Direction, ("round", *DIRECTION_FIELDS, "description", "degenerate"), rows, give_way)
        insert_rows(Task, TASK_FIELDS, _task_rows(round, read), give_way)
        if without_decoys:
            add_decoys(round, without_decoys, give_way)
    return round


def import_text(rules: Rules, text: str, *, actor: str) -> Round:
    with TemporaryDirectory() as folder:
        path = Path(folder, "tasks")
        path.write_text(text, encoding="utf-8")
        return import_round(rules, path, actor=actor)


def _settled(rules: Rules, read: ReadFile, decoys: int) -> Rules:
    assert read.first
    sentences = read.first.sentences
    given = rules.model_fields_set
    if "levels" in given and read.levels not in (None, rules.levels):
        raise Refused(f"levels: the study has {rules.levels}, and {read.name} has {read.levels}.")
    levels = rules.levels if "levels" in given else read.levels
    if levels is None and len(sentences[0]) % 2 == 0:
        raise Refused(
            f"{read.name} has {size_of(sentences)} in a task. Say which is unshifted with `levels`, such as "
            f"{list(range(len(sentences[0])))}."
        )
    levels = levels or symmetric_levels(len(sentences[0]))
    if len(levels) != len(sentences[0]):
        raise Refused(f"levels: there are {len(levels)}, but {read.name} has {size_of(sentences)} in a task.")
    if "sentences_per_task" in given and rules.sentences_per_task != len(sentences):
        raise Refused(
            f"sentences_per_task: it is {rules.sentences_per_task}, but {read.name} has {size_of(sentences)} in a task."
        )
    methods = {name_key(method) for (_, method, _), direction in read.directions.items() if not direction.decoy}
    if decoys and DECOY in methods:
        raise Refused(f"{read.name} has a real method named {DECOY!r}, which a round with decoys cannot have.")
    found = {"levels": levels, "sentences_per_task": len(sentences), "decoys": decoys, "concepts": []}
    return rules.settled(continuations=bool(read.first.prompts), **found)


def _direction_rows(read: ReadFile, rules: Rules) -> Iterator[tuple[Any, ...]]:
    from generation.method.describing import summarise  # late, since it loads numpy

    sentences = (direction.sentences for direction in read.directions.values())
    summaries = summarise(sentences, rules.shape, are_cut=rules.continuations)
    for (key, direction), summary in zip(read.directions.items(), summaries, strict=True):
        count = len(direction.tasks)
        facts = direction.label, direction.concept or "", direction.decoy, direction.extras
        yield *key, *facts, count, not count, summary.description, summary.degenerate


def _task_rows(round: Round, read: ReadFile) -> Iterator[tuple[Any, ...]]:
    rules = round.rules
    ids = list(round.directions.order_by("pk").values_list("pk", flat=True))
    for pk, (key, direction) in zip(ids, read.directions.items(), strict=True):
        concept = ""
        turned = [False] * len(direction.tasks)
        if rules.asks_concept:
            concept = direction.concept or ""
            turned = orientations(len(direction.tasks), f"{rules.seed}/{key}")
        for (number, task), is_turned in zip(sorted(direction.tasks.items()), turned, strict=True):
            yield round.pk, pk, number, *task, concept, is_turned


def _read(path: Path, name: str, rules: Rules) -> ReadFile:
    read = ReadFile(name)
    model_of = _first_spelling({})
    method_of = _first_spelling(spellings(METHODS))
    concept_of = _first_spelling({})
    for where, line, extras in read_lines(path, name):
        key = model_of(line.model), method_of(line.method), line.direction
        line.concept = line.concept and concept_of(line.concept)
        named = f"{key[0]}, {key[1]}, direction {key[2]}"
        if key in read.directions:
            _require_same_kind(read.directions[key], line, where, named)
        if rules.asks_concept and not line.concept:
            raise Refused(f"{where}on the concept form, each line needs its `concept`.")
        direction = read.directions[key]
        _note_facts(direction, line, where, named)
        if line.levels and read.levels not in (None, line.levels):
            raise Refused(f"{where}its levels are {line.levels}, and an earlier line's are {read.levels}.")
        read.levels = read.levels or line.levels
        if line.task and line.sentences:
            _add_task(read, direction, line.task, ReadTask(line.sentences, line.prompts, extras), where, named)
        else:
            direction.extras = extras
    if not any(direction.tasks and not direction.decoy for direction in read.directions.values()):
        raise Refused(f"{name} has no tasks.")
    _check_names(read)
    return read


def _first_spelling(known: dict[str, str]) -> Callable[[str], str]:
    """Gives a name as it is known, or else as the file first spelt it."""
    return cache(lambda name: known.setdefault(name_key(name), name))


def _require_same_kind(direction: ReadDirection, line: TaskLine, where: str, named: str) -> None:
    if line.no_effect or not direction.tasks:
        raise Refused(f"{where}a no_effect direction has one line, and {named} has another.")
    if bool(line.decoy) != direction.decoy:
        raise Refused(f"{where}{named} is a decoy on some lines, and not on others.")


def _note_facts(direction: ReadDirection, line: TaskLine, where: str, named: str) -> None:
    direction.decoy = bool(line.decoy)
    for fact in ("label", "concept"):
        earlier = getattr(direction, fact)
        if (value := getattr(line, fact)) is not None:
            if earlier not in (None, value):
                raise Refused(f"{where}{named} has two {fact}s, {earlier!r} and {value!r}.")
            setattr(direction, fact, value)


def _add_task(read: ReadFile, direction: ReadDirection, number: int, task: ReadTask, where: str, named: str) -> None:
    if number in direction.tasks:
        advice = " A model's decoys are numbered together, whatever their method." if direction.decoy else ""
        raise Refused(f"{where}task {number} of {named} is there twice.{advice}")
    if len(direction.tasks) == MOST_TASKS_PER_DIRECTION:
        raise Refused(f"{where}{named} has more than the limit of {MOST_TASKS_PER_DIRECTION} tasks.")
    first = read.first = read.first or task
    if (len(task.sentences), len(task.sentences[0])) != (len(first.sentences), len(first.sentences[0])):
        raise Refused(
            f"{where}this task has {size_of(task.sentences)}, and the first has {size_of(first.sentences)}. "
            "All tasks of a round need the same shape."
        )
    if bool(task.prompts) != bool(first.prompts):
        raise Refused(f"{where}either all tasks have `prompts` or none, or annotators could tell them apart.")
    direction.tasks[number] = task


def _check_names(read: ReadFile) -> None:
    kinds = {
        "model": {model for model, _, _ in read.directions},
        "method": {method for _, method, _ in read.directions},
        "concept": {direction.concept for direction in read.directions.values() if direction.concept},
    }
    for kind, names in kinds.items():
        if kind != "concept" and len(names - {DECOY}) > MOST_GROUPS:
            raise Refused(f"{read.name} has {len(names)} {kind}s; the limit is {MOST_GROUPS}.")
        if clash := find_clash(sorted(names)):
            raise Refused(f"{read.name} {clash} as a {kind}. If they are one name spelt in two ways, spell them alike.")
