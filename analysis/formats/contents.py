"""Which tables a round has, in their order."""

from analysis.core import AnyResults, ConceptResults
from analysis.formats import layout, score_layout
from analysis.formats.agreement_layout import agreement_tables
from analysis.formats.judge_layout import judge_tables
from analysis.formats.question_layout import question_tables
from analysis.formats.table import Table


def main_tables(results: AnyResults) -> list[Table]:
    if isinstance(results, ConceptResults):
        return [*score_layout.accuracy_tables(results), *question_tables(results)]
    return [*layout.paper_tables(results), *question_tables(results)]


def statistics_tables(results: AnyResults) -> list[Table]:
    if isinstance(results, ConceptResults):
        return [*score_layout.accuracy_tests(results), *agreement_tables(results)]
    return [*score_layout.score_tables(results), *layout.statistics_tables(results)]


def all_tables(results: AnyResults) -> list[Table]:
    judges = [table for place, judge in enumerate(results.judges, 1) for table in judge_tables(judge, place)]
    return [*main_tables(results), *statistics_tables(results), *judges]
