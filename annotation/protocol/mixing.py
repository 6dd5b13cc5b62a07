"""Making a decoy's task out of groups that have nothing in common."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from annotation.errors import Refused
from annotation.lib.phrases import counted


class Group(NamedTuple):
    """One sentence's versions, from a real task."""

    direction: int
    sentence: Hashable  # its prompt, or its unshifted version
    versions: tuple[str, ...]
    prompt: str | None


def require_sources(model: str, directions: int, sentences: int) -> None:
    if directions < sentences:
        raise Refused(
            f"decoys: each of their tasks mixes {sentences} real directions, "
            f"and {model} has {counted(directions, 'direction')}."
        )


def mix(count: int, unseen: Iterable[Group], others: Iterable[Group] = ()) -> list[Group]:
    """Up to `count` groups, no two of one direction or sentence. Others are taken only as far as needed."""
    holders: dict[Hashable, Group] = {}
    options: dict[int, list[Group]] = {}
    for groups in (unseen, others):
        for group in groups:
            options.setdefault(group.direction, []).append(group)
        for direction in options:
            if len(holders) == count:
                return list(holders.values())
            if all(held.direction != direction for held in holders.values()):
                _place(options[direction], options, holders, set())
    return list(holders.values())


def _place(
    groups: Sequence[Group], options: dict[int, list[Group]], holders: dict[Hashable, Group], asked: set[Hashable]
) -> bool:
    """Give one of a direction's groups a sentence of its own, if need be by moving another direction to a free one."""
    for group in groups:
        if group.sentence in asked:
            continue
        asked.add(group.sentence)
        held = holders.get(group.sentence)
        if held is None or _place(options[held.direction], options, holders, asked):
            holders[group.sentence] = group
            return True
    return False
