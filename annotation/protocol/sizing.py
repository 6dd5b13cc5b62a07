"""What a round of a given size could find, known before anyone answers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from math import comb, prod
from statistics import median_low

from annotation.lib.phrases import counted, listed
from annotation.lib.student import t_quantile
from annotation.protocol.methods import method_label
from annotation.protocol.rules import Rules

SIGNIFICANCE = 0.05
POWER = 0.8
SHUFFLES = 9999
# Standard deviations of scores from 0 to 1: of a method's directions, and of one direction's answers.
DIRECTION_SPREAD = 0.25
ANSWER_SPREAD = 0.35
ALL_OR_NOTHING_SPREAD = 0.43  # of answers, where Partially scores 0
MAJORITY_SPREAD = 0.5  # of directions, where each scores 0 or 1


@dataclass(frozen=True)
class Plan:
    rules: Rules
    directions: Mapping[tuple[str, str], int]  # by model and method
    tasks_per_direction: int
    sampled: Collection[str]  # the methods whose directions are a sample

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(method for _, method in self.directions))

    @property
    def counts(self) -> dict[str, int]:
        """By method: its directions in a typical model."""
        return {
            method: median_low(count for (_, other), count in self.directions.items() if other == method)
            for method in self.methods
        }


@dataclass(frozen=True)
class Comparison:
    """Of two groups of directions, in each model."""

    first: int
    second: int
    models: int
    answers: int  # for each direction
    among: int  # comparisons, for Holm's first step

    def detectable(self, rules: Rules) -> float | None:
        """The true difference in score that is found four times in five. None if no result could be significant."""
        small = [min(count, SHUFFLES) for count in (self.first, self.second)]
        arrangements = prod([comb(sum(small), small[0])] * self.models)
        if not could_be_significant(arrangements, self.among) or min(small) < 2:
            return None
        error = (_variance(rules, self.answers) * (1 / self.first + 1 / self.second) / self.models) ** 0.5
        return _found(error, self.models * (self.first + self.second - 2), self.among)


def could_be_significant(arrangements: int, comparisons: int) -> bool:
    """By a two-sided permutation test, after Holm's first step."""
    return max(2 / min(arrangements, 10**9), 1 / (SHUFFLES + 1)) * comparisons <= SIGNIFICANCE


def describe_sizing(plan: Plan) -> list[str]:
    return _of_concept_form(plan) if plan.rules.asks_concept else _of_scores(plan)


def _of_scores(plan: Plan) -> list[str]:
    rules = plan.rules
    among = comb(len(plan.methods) + bool(rules.decoys), 2)
    if not among:
        return ["It has one method and no decoys, so there is nothing to compare."]
    counts = plan.counts
    fewest = sorted(counts, key=counts.__getitem__)
    are_alike = len(set(counts.values())) == 1
    models = median_low(sum(method == other for _, other in plan.directions) for method in plan.methods)

    def between(methods: list[str]) -> Comparison:
        answers = plan.tasks_per_direction * rules.answers_per_task
        return Comparison(counts[methods[0]], counts[methods[-1]], models, answers, among)

    def named(methods: list[str]) -> str:
        return listed([f"{method_label(method)} ({counted(counts[method], 'direction')})" for method in methods])

    planned = between(fewest[:2])
    sentences = []
    if len(fewest) > 1:
        largest = between(fewest[-2:])
        if largest != planned:
            sentences.append(_finding(named(fewest[-2:]), largest.detectable(rules)))
        sentences.append(_finding("two methods" if are_alike else named(fewest[:2]), planned.detectable(rules)))
    if rules.decoys:
        with_decoys = replace(planned, second=rules.decoys)
        smallest = "a method" if are_alike else named(fewest[:1])
        sentences.append(_finding(f"{smallest} and the decoys", with_decoys.detectable(rules)))
        planned = planned if len(plan.methods) > 1 else with_decoys
    else:
        sentences.append("Without decoys, nothing shows how often unrelated changes would pass.")
    if are_alike:
        sentences += _what_more_would_buy(plan, planned)
    size = f"{counted(planned.first, 'direction')} for each method" if are_alike else "those numbers of directions"
    pooled = f", pooled over {models} models that agree" if models > 1 else ""
    sentences.append(
        f"This assumes {size}{pooled}, independent annotators, "
        f"{_spreads(rules)}, and a level of 5% over {counted(among, 'comparison')}."
    )
    return sentences


def _finding(between: str, difference: float | None) -> str:
    if difference is None:
        return f"At this size, a difference between {between} is unlikely to be significant, however large."
    return (
        f"Between {between}, a true difference in score of {difference:.2f}, from 0 to 1, would be found "
        "with 80% power."
    )


def _what_more_would_buy(plan: Plan, planned: Comparison) -> list[str]:
    rules = plan.rules
    sentences = []
    if rules.stop != "never":
        sentences.append(
            "Under a stop rule a direction scores only its majority, so Yes and Partially are merged, and more "
            "answers buy little."
        )
    elif with_answers := replace(planned, answers=2 * planned.answers).detectable(rules):
        sentences.append(f"Twice the answers for each direction would find a difference of {with_answers:.2f}.")
    sampled = [method for method in plan.methods if method in plan.sampled]
    if not sampled:
        return [*sentences, "More directions would make another claim, since these are not a sample."]
    is_all = len(sampled) == len(plan.methods) > 1
    larger = replace(planned, first=2 * planned.first, second=planned.second * (2 if is_all else 1))
    if with_directions := larger.detectable(rules):
        which = "" if is_all else f" by {listed([method_label(method) for method in sampled])}"
        where = "" if is_all else " in comparisons with those"
        sentences.append(
            f"Twice the directions{which}, which are a sample, would find a difference of {with_directions:.2f}{where}."
        )
    return sentences


def _of_concept_form(plan: Plan) -> list[str]:
    rules = plan.rules
    among = comb(len(plan.methods), 2)
    by_method = [
        sum(count for (_, other), count in plan.directions.items() if other == method) for method in plan.methods
    ]
    tasks = min(by_method) * plan.tasks_per_direction
    if not among and not rules.shape.is_symmetric:
        return ["With one-sided levels a method cannot be held against chance, so add random directions."]

    def detectable(tasks: int, answers: int) -> float | None:
        if not could_be_significant(2 ** min(tasks, 64), among or 1):
            return None
        variance = (DIRECTION_SPREAD**2 + ANSWER_SPREAD**2 / answers) * (2 if among else 1)
        return _found((variance / tasks) ** 0.5, tasks - 1, among or 1)

    between = "two methods" if among else "the method and chance"
    sentences = [_finding(between, detectable(tasks, rules.answers_per_task))]
    if with_answers := detectable(tasks, 2 * rules.answers_per_task):
        sentences.append(f"Twice the answers for each task would find a difference of {with_answers:.2f}.")
    if with_tasks := detectable(2 * tasks, rules.answers_per_task):
        sentences.append(f"Twice the tasks would find a difference of {with_tasks:.2f}.")
    sentences.append(
        f"This is over {counted(tasks, 'task')} for each method, and speaks for these vectors alone. It assumes "
        f"independent annotators, standard deviations of {DIRECTION_SPREAD} among tasks and {ANSWER_SPREAD} among a "
        f"task's answers, and a level of 5% over {counted(among or 1, 'comparison')}."
    )
    return sentences


def _found(error: float, freedom: int, among: int) -> float | None:
    difference = (t_quantile(1 - SIGNIFICANCE / among / 2, freedom) + t_quantile(POWER, freedom)) * error
    return difference if difference <= 1 else None


def _answer_spread(rules: Rules) -> float:
    return ALL_OR_NOTHING_SPREAD if rules.reading == "yes_only" else ANSWER_SPREAD


def _variance(rules: Rules, answers: int) -> float:
    if rules.stop != "never":
        return MAJORITY_SPREAD**2
    return DIRECTION_SPREAD**2 + _answer_spread(rules) ** 2 / answers


def _spreads(rules: Rules) -> str:
    if rules.stop != "never":
        return "that about half of the directions pass"
    return (
        f"standard deviations of {DIRECTION_SPREAD} among directions and {_answer_spread(rules)} among a "
        "direction's answers"
    )
