"""From one long DataFrame of answers to DataFrames of results. This package never imports Django."""

from analysis.core.reading import read_answers
from analysis.core.results import Results, analyse

__all__ = ["Results", "analyse", "read_answers"]
