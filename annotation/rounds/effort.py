"""How long a seat takes, and what that costs."""

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, median

from django.db.models import Sum

from annotation.lib.phrases import counted
from annotation.lib.words import words_of
from annotation.models import Answer, Round
from annotation.protocol.rules import Crowd, Rules

# A longer time between two answers was a break.
LONGEST_ANSWER_SECONDS = 600
FEWEST_TIMED = 20
MOST_TIMED = 2000
RECENT_ROUNDS = 20
# Guesses, until there are measured times. A sentence's versions are mostly alike, and continuations are not.
SECONDS_A_VERSION = 1.0
SECONDS_A_CONTINUATION = 2.5
SECONDS_A_QUESTION = 5
WORDS_A_MINUTE = 200
# About three times a quick reader's pace, over words that a group does not repeat.
FASTEST_WORDS_A_SECOND = 20
SAMPLED_TASKS = 10


@dataclass(frozen=True)
class Effort:
    minutes: float
    measured_in: str = ""  # a round's name, unless it is a guess


@dataclass(frozen=True)
class Pace:
    """In seconds."""

    a_task: float
    to_begin: float | None  # what the first answer takes besides, where the clock was running by then


def real_tasks_each(round: Round) -> int:
    tasks = round.directions.aggregate(tasks=Sum("task_count", default=0))["tasks"]
    return math.ceil(tasks * round.rules.answers_per_task / round.rules.annotators)


def expected_effort(rules: Rules, real_tasks: int, round: Round | None = None) -> Effort:
    """Of a whole seat: by the times of this round, or else of the latest with like tasks, or else by a guess."""
    tasks = real_tasks + rules.practice_count + rules.check_count
    consenting = len(rules.consent.split()) / WORDS_A_MINUTE  # the clock starts only after it
    reading = len((rules.instruction or rules.answer_form.instruction).split()) / WORDS_A_MINUTE
    recent = Round.objects.filter(simulated=False, opened_at__isnull=False).order_by("-pk")[:RECENT_ROUNDS]
    for source in [*([round] if round else []), *recent]:
        if _kind_of_task(source.rules) == _kind_of_task(rules) and (pace := _pace_of(source)):
            beginning = reading if pace.to_begin is None else pace.to_begin / 60
            return Effort(consenting + beginning + tasks * pace.a_task / 60, source.name)
    lines = rules.sentences_per_task * len(rules.levels)
    seconds = lines * (SECONDS_A_CONTINUATION if rules.continuations else SECONDS_A_VERSION)
    seconds += SECONDS_A_QUESTION * (1 + len(rules.questions))
    return Effort(consenting + reading + tasks * seconds / 60)


def least_reading_seconds(round: Round) -> float:
    """Of one of its tasks."""
    grids = round.tasks.real().order_by("pk").values_list("sentences", flat=True)[:SAMPLED_TASKS]
    words = [sum(len(set(words_of(" ".join(versions)))) for versions in grid) for grid in grids]
    return max(1, median(words) / FASTEST_WORDS_A_SECOND)


def reward_for(minutes: float, pay_per_hour: float) -> float:
    return round(pay_per_hour * minutes / 60, 2)


def minutes_of(times: list[float]) -> float:
    return sum(min(seconds, LONGEST_ANSWER_SECONDS) for seconds in times) / 60


def money(amount: float, crowd: Crowd) -> str:
    return f"{amount:,.2f} {crowd.currency or ''}".strip()


def describe_effort(rules: Rules, effort: Effort, planned_minutes: float | None = None) -> list[str]:
    """`planned_minutes` is what an open round's reward was set by."""
    source = f"by the times in {effort.measured_in}" if effort.measured_in else "by a guess that a pilot would better"
    less = " A stop rule makes it less." if rules.stop != "never" else ""
    sentences = [f"A seat takes about {counted(max(1, round(effort.minutes)), 'minute')}, {source}.{less}"]
    crowd = rules.crowd
    if not (crowd and crowd.pay_per_hour):
        return sentences
    rate = money(crowd.pay_per_hour, crowd)
    reward = reward_for(planned_minutes or effort.minutes, crowd.pay_per_hour)
    basis = f"for the {planned_minutes:.0f} minutes that were planned " if planned_minutes else ""
    sentences.append(
        f"At {rate} an hour, the reward {basis}is {money(reward, crowd)} for each person, and "
        f"{money(reward * rules.annotators, crowd)} for {rules.annotators}, before the platform's fee."
    )
    if planned_minutes and effort.measured_in:
        sentences.append(
            f"At the measured pace that comes to {money(60 * reward / effort.minutes, crowd)} an hour; "
            f"{rate} an hour would be {money(reward_for(effort.minutes, crowd.pay_per_hour), crowd)} for each."
        )
    return sentences


def _kind_of_task(rules: Rules) -> tuple[object, ...]:
    return rules.shape, rules.form, rules.continuations, len(rules.questions)


def _pace_of(round: Round) -> Pace | None:
    """Without people who answer faster than they could read, since others' pay would follow their pace."""
    answers = Answer.objects.filter(annotator__in=round.annotators.filter(exclusion=""))
    by_person = defaultdict(list)
    for person, seconds in answers.order_by("annotator", "pk").values_list("annotator", "seconds")[:MOST_TIMED]:
        by_person[person].append(seconds and min(seconds, LONGEST_ANSWER_SECONDS))
    if sum(map(len, by_person.values())) < FEWEST_TIMED:
        return None
    least = least_reading_seconds(round)
    firsts = []
    times = []
    for first, *rest in by_person.values():
        theirs = list(filter(None, rest))
        if theirs and median(theirs) >= least:
            times += theirs
            firsts += [first] if first else []
    if len(times) < FEWEST_TIMED:
        return None
    return Pace(fmean(times), max(0, fmean(firsts) - fmean(times)) if firsts else None)
