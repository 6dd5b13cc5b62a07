"""Who gets which task. Plain functions on numbers; `rounds` and `panel` store what they decide."""

import random
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, groupby, islice

MOST_TURNS = 12


@dataclass(frozen=True)
class Hand:
    """One direction's tasks."""

    model: str
    method: str
    tasks: Sequence[int]


def deal(
    hands: Sequence[Hand], seats: int, answers_per_task: int, seed: int, alike: Mapping[int, Hashable] | None = None
) -> list[list[int]]:
    """Each seat's tasks.

    Seats differ by at most one task, overall and within each model and method. A direction goes to as many
    different seats as there can be, and a seat never gets a task twice. Ties fall at random, so that the same
    few people do not always judge together. Tasks with one value in `alike` go to different seats where they can.
    """
    import numpy as np  # late, so that a site that only serves annotators never loads it

    generator = np.random.default_rng(seed)
    queues: list[list[int]] = [[] for _ in range(seats)]
    total = np.zeros(seats, int)
    of_method: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(seats, int))

    have_had: dict[Hashable, set[int]] = defaultdict(set)

    def cell(hand: Hand) -> tuple[str, str]:
        return hand.model, hand.method

    for (_, method), in_cell in groupby(sorted(hands, key=cell), key=cell):
        of_cell = np.zeros(seats, int)
        for hand in in_cell:
            order = np.lexsort((generator.random(seats), of_method[method], total, of_cell))
            turns = cycle(order.tolist())
            teams = [list(islice(turns, answers_per_task)) for _ in hand.tasks]
            if alike:
                teams = _apart(teams, [have_had[alike[task]] for task in hand.tasks])
            for task, team in zip(hand.tasks, teams, strict=True):
                for seat in team:
                    queues[seat].append(task)
                    total[seat] += 1
                    of_cell[seat] += 1
                    of_method[method][seat] += 1
    return queues


def _apart(teams: list[list[int]], have_had: list[set[int]]) -> list[list[int]]:
    """The teams, turned so that the fewest get a task like one that they have had. Notes that they now have."""

    def repeats(turn: int) -> int:
        return sum(len(had.intersection(team)) for had, team in zip(have_had, teams[turn:] + teams[:turn], strict=True))

    turn = min(range(min(len(teams), MOST_TURNS)), key=repeats)
    teams = teams[turn:] + teams[:turn]
    for had, team in zip(have_had, teams, strict=True):
        had.update(team)
    return teams


def share_out(
    directions: Sequence[Hashable], seen: dict[int, set[Hashable]], loads: dict[int, int], seed: int
) -> list[int | None]:
    """A seat for each spare task, given by its direction: the least loaded that has not seen it, or None."""
    seats = random.Random(seed).sample(sorted(seen), len(seen))
    loads = {seat: loads.get(seat, 0) for seat in seats}
    seen = {seat: set(known) for seat, known in seen.items()}
    takers: list[int | None] = []
    for direction in directions:
        able = [seat for seat in seats if direction not in seen[seat]]
        if not able:
            takers.append(None)
            continue
        taker = min(able, key=loads.__getitem__)
        seen[taker].add(direction)
        loads[taker] += 1
        takers.append(taker)
    return takers
