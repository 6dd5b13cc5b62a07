"""All the results of one round, or of several as one study."""

from collections.abc import Sequence

from analysis.core import AnyResults, analyse, join_answers
from analysis.judge_rows import with_judges
from analysis.rows import joinable_table, results_of
from annotation.models import Round


def whole_results(rounds: Sequence[Round], table2_models: list[str] | None = None) -> AnyResults:
    """A judge belongs to its own round, so several together have none."""
    if len(rounds) == 1:
        return with_judges(results_of(rounds[0], table2_models), rounds[0])
    return analyse(join_answers({round.name: joinable_table(round) for round in rounds}), table2_models)
