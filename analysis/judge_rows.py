"""A round's model judges: their results, and judge-answers.csv."""

from collections.abc import Iterator
from typing import Any

from analysis.core import AnyResults, results_from
from analysis.core.cleaning import code_answers
from analysis.core.judges import JudgeResults
from analysis.rows import answer_table, direction_order
from annotation.judges.prompting import prompt_of
from annotation.lib.bulk import BATCH_ROWS
from annotation.lib.sheets import csv_chunks
from annotation.models import JudgeAnswer, Round
from annotation.panel.anonymity import redactors_of
from annotation.protocol.forms.concept import outcome_of

# There is no `annotator`, so that this file can never be read as people's answers.
COLUMNS = {
    "judge": "judge__name",
    "model": "task__direction__model",
    "method": "task__direction__method",
    "direction": "task__direction__number",
    "task": "task__number",
    "decoy": "task__direction__decoy",
    "concept": "task__concept",
    **{
        name: name
        for name in ("verdict", "choice", "category", "custom_category", "reason", "comment", "fault", "tries")
    },
    "judge_model": "model",
    **{name: name for name in ("prompt_hash", "answered_at", "raw_reply")},
}


def with_judges(results: AnyResults, round: Round) -> AnyResults:
    for judge in round.judges.order_by("pk"):
        own = results_from(code_answers(answer_table(round, judge=judge), check_names=False))
        invalid = judge.answers.exclude(fault="").count()
        is_current = judge.prompt == prompt_of(round)
        results.judges.append(JudgeResults(judge.name, invalid, round.tasks.real().count(), is_current, own, results))
    return results


def judge_answer_lines(round: Round) -> Iterator[str]:
    questions = round.rules.questions
    header = [*COLUMNS, "outcome", *(question.column for question in questions), "valid", "labelled_by"]
    redact = redactors_of(round).prose

    def rows() -> Iterator[list[Any]]:
        answers = JudgeAnswer.objects.filter(judge__round=round)
        answers = answers.order_by("judge", *direction_order("task__direction__"), "task__number")
        stored = answers.values_list(*COLUMNS.values(), "task__turned", "replies")
        for *values, is_turned, replies in stored.iterator(BATCH_ROWS):
            row = dict(zip(COLUMNS, values, strict=True))
            row["answered_at"] = row["answered_at"].isoformat(timespec="seconds")
            for text in ("comment", "raw_reply"):  # it can repeat a name from the instruction
                row[text] = redact(row[text])
            outcome = outcome_of(row["choice"], is_turned) if row["choice"] else ""
            yield [
                *row.values(),
                outcome,
                *(replies.get(question.name, "") for question in questions),
                not row["fault"],
                "model",
            ]

    return csv_chunks(header, rows())


def judge_prompts(round: Round) -> Iterator[str]:
    redact = redactors_of(round).prose
    yield (
        "Each judge's system message. Its answers are model-labelled. Each task followed in a message of its "
        "own, as JSON.\n"
    )
    for judge in round.judges.order_by("pk"):
        yield f"\n===== {judge.name} =====\n\n{redact(judge.prompt)}\n"
