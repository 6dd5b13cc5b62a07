"""From one long DataFrame of answers to DataFrames of results. This package never imports Django."""

import pandas as pd

from analysis.core.ballots import Ballots
from analysis.core.cleaning import code_answers
from analysis.core.concepts import ConceptResults
from analysis.core.joining import join_answers
from analysis.core.reading import read_answers
from analysis.core.results import Results

__all__ = ["AnyResults", "ConceptResults", "Results", "analyse", "join_answers", "read_answers", "results_from"]

AnyResults = Results | ConceptResults


def analyse(answers: pd.DataFrame, table2_models: list[str] | None = None) -> AnyResults:
    """`answers` has the columns model, method, direction, task, annotator, verdict and category."""
    return results_from(code_answers(answers), table2_models)


def results_from(ballots: Ballots, table2_models: list[str] | None = None) -> AnyResults:
    return ConceptResults(ballots) if ballots.asks_concept else Results(ballots, table2_models)
