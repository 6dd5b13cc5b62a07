"""Which figures one round has, or several together, and drawing one by its name."""

from collections.abc import Callable, Sequence

from analysis.core import AnyResults, ConceptResults, Results
from analysis.formats import plots
from annotation.models import Round


def figure_names(rounds: Sequence[Round]) -> list[str]:
    names = ["accuracy", "concepts"] if rounds[0].rules.asks_concept else ["table1", "scores", "verdicts"]
    names += dict.fromkeys(f"question-{question.name}" for round in rounds for question in round.rules.questions)
    return [*names, "variance"] if variance_curves(rounds) else names


def variance_curves(rounds: Sequence[Round]) -> dict[str, list[float]]:
    records = [round.provenance.models for round in rounds if round.is_generated]
    return {model: record.cumulative_variance for models in records for model, record in sorted(models.items())}


def draw_figure(rounds: Sequence[Round], results_of_them: Callable[[], AnyResults], name: str, kind: str) -> bytes:
    from analysis.formats import figures  # matplotlib is slow to import

    if name == "variance":
        return figures.variance_figure(variance_curves(rounds), rounds[0].simulated, kind)
    results = results_of_them()
    if name == "verdicts" and isinstance(results, Results):
        return figures.verdicts_figure(results, kind)
    return figures.plot_figure(_plot(results, name), results.status, kind)


def _plot(results: AnyResults, name: str) -> plots.Plot:
    for replies in results.with_decoys.replies:
        if name == f"question-{replies.question.name}":
            return plots.question_plot(results, replies.question)
    if isinstance(results, ConceptResults):
        return plots.accuracy_plot(results, by_concept=name == "concepts")
    if name == "scores":
        return plots.scores_plot(results)
    return plots.table1_plot(results, yes_only=results.yes_only_leads)
