"""python -m benchmarks.stopping ANSWERS.csv...: what the stop rules save, through the real dealing and answering.

A file has the columns task, worker and label (0 or 1), or is an answers file. Five of each item's votes are drawn.
Twelve annotators work at once, each at a pace of their own, with a task always on screen.
"""

import heapq
import random
import sys
import tempfile
from pathlib import Path

import pandas as pd

from annotation.protocol.stopping import is_decided
from benchmarks.measuring import set_up_django, show

FEWEST_ITEMS = 1000


def items_of(path, chance):
    """Small sets are drawn from again and again, so that chance moves the figures little."""
    answers = pd.read_csv(path)
    if "verdict" in answers:
        votes = (
            answers["verdict"]
            .isin(["yes", "partial"])
            .groupby([answers[key] for key in ("model", "method", "direction")])
        )
    else:
        votes = (answers["label"] == 1).groupby(answers["task"])
    pools = votes.agg(list).tolist()
    return [chance.sample(pool, 5) for pool in pools * -(-FEWEST_ITEMS // len(pools))]


def saved_one_at_a_time(items, rule):
    needed = [
        next(n for n in range(1, 6) if is_decided(rule, sum(votes[:n]), n - sum(votes[:n]), 5)) for votes in items
    ]
    return 1 - sum(needed) / (5 * len(items))


def saved_concurrently(items, rule, chance):
    from django.db import transaction

    from annotation.answers.submitting import standing_of, submit_answer
    from annotation.panel.progress import round_progress
    from tests.support.rounds import NO, YES, opened_round
    from tests.support.tasks import task_lines

    with transaction.atomic():
        round = opened_round(task_lines(methods=["replay"], directions=len(items)), annotators=12, stop=rule)
        item_of = dict(round.tasks.values_list("key", "direction__number"))
        unused = [list(votes) for votes in items]
        people = [(person, chance.lognormvariate(0, 0.3)) for person in round.annotators.select_related("round")]
        on_screen = []
        now = 0
        idle = set(range(len(people)))
        while True:
            for place in sorted(idle):  # those who had finished come back when tasks reopen
                if task := standing_of(people[place][0]).task:
                    heapq.heappush(on_screen, (now + people[place][1] * chance.lognormvariate(0, 0.5), place, task.key))
                    idle.remove(place)
            if not on_screen:
                break
            now, place, key = heapq.heappop(on_screen)
            submit_answer(annotator=people[place][0], key=key, judgement=YES if unused[item_of[key] - 1].pop(0) else NO)
            idle.add(place)
        progress = round_progress(round)
        transaction.set_rollback(True)
    assert progress.waiting == 0
    return progress.skipped / (5 * len(items))


def main(paths):
    chance = random.Random(0)
    show("answers", "rule", "saved one at a time", "saved with 12 at once")
    with tempfile.TemporaryDirectory() as home:
        set_up_django(home)
        for path in map(Path, paths):
            items = items_of(path, chance)
            for rule in ("settled", "lead"):
                show(
                    path.parent.name,
                    rule,
                    f"{saved_one_at_a_time(items, rule):.1%}",
                    f"{saved_concurrently(items, rule, chance):.1%}",
                )


if __name__ == "__main__":
    main(sys.argv[1:])
