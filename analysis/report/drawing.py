"""Which figures a round has, and drawing one by its name."""

from collections.abc import Callable

from analysis.core import AnyResults, ConceptResults
from annotation.models import Round


def figure_captions(round: Round) -> dict[str, str]:
    rules = round.rules
    if rules.asks_concept:
        captions = {"accuracy": "Accuracy by method", "concepts": "Accuracy by concept"}
    else:
        decoys = ", and the share of decoys that passed" if rules.decoys else ""
        captions = {
            "table1": f"Table 1, with Wilson's 95% intervals{decoys}",
            "scores": "The mean score of directions",
            "verdicts": "The share of each verdict",
        }
    captions |= {f"question-{question.name}": question.text for question in rules.questions}
    if round.is_generated:
        captions["variance"] = "Cumulative variance explained by the principal components"
    return captions


def draw_figure(round: Round, results_of_it: Callable[[], AnyResults], name: str, kind: str) -> bytes:
    from analysis.formats import figures  # matplotlib is slow to import

    if name == "variance":
        curves = {model: record.cumulative_variance for model, record in sorted(round.provenance.models.items())}
        return figures.variance_figure(curves, round.simulated, kind)
    results = results_of_it()
    for question in round.rules.questions:
        if name == f"question-{question.name}":
            return figures.question_figure(results, question, kind)
    if isinstance(results, ConceptResults):
        return figures.accuracy_figure(results, kind, by_concept=name == "concepts")
    draw = {"table1": figures.table1_figure, "scores": figures.scores_figure, "verdicts": figures.verdicts_figure}[name]
    return draw(results, kind)
