"""Decoys: directions whose tasks mix unrelated real ones, to show how often nothing passes for something."""

import random
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from statistics import median_high

from annotation.errors import Refused
from annotation.lib.bulk import GiveWay, insert_rows
from annotation.models import Direction, Round, Task
from annotation.protocol.methods import DECOY
from annotation.protocol.mixing import Group, mix, require_sources
from annotation.protocol.shape import Grid
from annotation.rounds.opening import deal_round

# Of a large round, each model's decoys draw on this many directions, or on as many as they have groups.
FEWEST_SOURCES = 200
TRIED_SOURCES = 30
BLANK: Grid = []


def add_decoys(round: Round, models: list[str], give_way: GiveWay) -> None:
    """To a round that nobody can see yet. Their text is chosen last, once it is known who will see what."""
    sources = {model: _sources(round, model) for model in models}
    for model, task_counts in sources.items():
        count = median_high(task_counts.values())
        rows = ((round.pk, model, DECOY, number, count, True) for number in range(1, round.rules.decoys + 1))
        insert_rows(Direction, ("round", "model", "method", "number", "task_count", "decoy"), rows, give_way)
        decoys = list(round.directions.filter(model=model, decoy=True).order_by("pk").values_list("pk", flat=True))
        blanks = ((round.pk, decoy, number, BLANK) for decoy in decoys for number in range(1, count + 1))
        insert_rows(Task, ("round", "direction", "number", "sentences"), blanks, give_way)

    seats_of: dict[int, set[int]] = defaultdict(set)
    for seat, queue in enumerate(deal_round(round)):
        for task in queue:
            seats_of[task].add(seat)
    for model, task_counts in sources.items():
        _fill(round, model, list(task_counts), seats_of, give_way)


def can_have_decoys(round: Round, model: str) -> bool:
    return round.directions.filter(model=model, task_count__gt=0).count() >= round.rules.sentences_per_task


def _sources(round: Round, model: str) -> dict[int, int]:
    """The model's directions that have tasks, with their number."""
    directions = round.directions.real().filter(model=model, task_count__gt=0).order_by("method", "number")
    found = dict(directions.values_list("pk", "task_count"))
    require_sources(model, len(found), round.rules.sentences_per_task)
    return found


def _fill(round: Round, model: str, sources: list[int], seats_of: dict[int, set[int]], give_way: GiveWay) -> None:
    shape = round.rules.shape
    chance = random.Random(f"{round.rules.seed}/decoys/{model}")
    blanks = round.tasks.filter(direction__model=model, direction__decoy=True).order_by("pk")
    tasks = list(blanks.values_list("pk", flat=True))
    sources = chance.sample(sources, min(len(sources), max(FEWEST_SOURCES, len(tasks) * shape.sentences)))
    seen_by = _groups_of(round, seats_of)
    for task in tasks:
        mixed = _mix_for(seats_of[task], sources, seen_by, shape.sentences, chance)
        if len(mixed) < shape.sentences:
            raise Refused(f"decoys: {model} has too few different sentences to mix {shape.sentences} directions.")
        chance.shuffle(mixed)
        sentences = []
        for group in mixed:
            seen_by(group.direction)[group] |= seats_of[task]
            is_turned = shape.is_symmetric and chance.random() < 0.5
            sentences.append(group.versions[::-1] if is_turned else group.versions)
        prompts = {"prompts": [group.prompt for group in mixed]} if round.rules.continuations else {}
        Task.objects.filter(pk=task).update(sentences=sentences, **prompts)
        give_way()


def _mix_for(
    seats: set[int],
    sources: list[int],
    seen_by: Callable[[int], dict[Group, set[int]]],
    count: int,
    chance: random.Random,
) -> list[Group]:
    """From a few directions if they have enough groups that these seats see nowhere else, and otherwise from all."""
    mixed: list[Group] = []
    for tried in (TRIED_SOURCES, FEWEST_SOURCES):
        unseen = []
        others = []
        for direction in chance.sample(sources, min(tried, len(sources))):
            groups = list(seen_by(direction).items())
            chance.shuffle(groups)
            unseen += [group for group, viewers in groups if not viewers & seats]
            others += [group for group, viewers in groups if viewers & seats]
        mixed = mix(count, unseen, others if tried == FEWEST_SOURCES else ())
        if len(mixed) == count:
            break
    return mixed


def _groups_of(round: Round, seats_of: dict[int, set[int]]) -> Callable[[int], dict[Group, set[int]]]:
    """Gives a direction's groups, each with the seats that see it."""

    @cache
    def seen_by(direction: int) -> dict[Group, set[int]]:
        groups: dict[Group, set[int]] = defaultdict(set)
        tasks = Task.objects.filter(direction=direction).order_by("number")
        for task, sentences, prompts in tasks.values_list("pk", "sentences", "prompts"):
            for index, versions in enumerate(sentences):
                prompt = prompts[index] if prompts else None
                sentence = round.rules.shape.unshifted(versions) if prompt is None else prompt
                groups[Group(direction, sentence, tuple(versions), prompt)] |= seats_of[task]
        return groups

    return seen_by
