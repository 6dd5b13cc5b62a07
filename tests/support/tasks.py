"""Made-up task files, for tests and benchmarks that are about something other than a model's text."""

import json
import random

SUBJECTS = ("otter", "plumber", "cellist", "heron", "tourist", "beekeeper", "librarian", "goat", "skater", "judge")
VERBS = ("paints", "carries", "inspects", "sells", "mends", "drops", "hides", "measures")
THINGS = ("ladder", "teapot", "kite", "drum", "canoe", "lantern", "saddle", "globe")
PLACES = ("beside the old mill", "under a bridge", "in the rain", "at the edge of the market", "on a quiet street")


def versions(chance):
    subject, verb, thing, place = map(chance.choice, (SUBJECTS, VERBS, THINGS, PLACES))
    return [
        f"a {subject} {verb} it.",
        f"a {subject} {verb} a {thing}.",
        f"a {subject} {verb} a {thing} {place}.",
        f"a tall {subject} {verb} a {thing} {place}.",
        f"the tall {subject} {verb} a green {thing} {place} at dawn.",
    ]


def task_lines(models=("zebra",), methods=("pca", "random"), directions=2, tasks=5, seed=0):
    chance = random.Random(seed)
    for model in models:
        for method in methods:
            for direction in range(1, directions + 1):
                for task in range(1, tasks + 1):
                    where = {"model": model, "method": method, "direction": direction, "task": task}
                    yield {**where, "sentences": [versions(chance) for _ in range(5)]}


def shaped_lines(sentences, versions, *, prompts=False, concepts=False, **cells):
    """Every version names its place, and those of one sentence number share their prompt."""
    for line in task_lines(**cells):
        where = "{model} {method} {direction} {task}".format(**line)
        line["sentences"] = [
            [f"{where} sentence {row} version {column}" for column in range(versions)] for row in range(sentences)
        ]
        if prompts:
            line["prompts"] = [f"Prompt {line['task']}.{row}" for row in range(sentences)]
        if concepts:
            line["concept"] = f"concept {line['direction']}"
        yield line


def write_lines(path, lines):
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)
    return path
