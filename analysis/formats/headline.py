"""The study's answer in a sentence or two."""

from analysis.core import AnyResults, ConceptResults, Results
from analysis.formats.layout import COUNTED
from analysis.formats.table import number
from annotation.lib.phrases import counted, listed
from annotation.protocol.methods import method_label

MOST_NAMED = 4


def headline(results: AnyResults) -> str:
    if not results.status["directions_answered"]:
        return "No answer counts, so there is nothing to report."
    sentence = _accuracy(results) if isinstance(results, ConceptResults) else _interpretable(results)
    return f"So far, {sentence}" if results.status["provisional"] else sentence[0].upper() + sentence[1:]


def _interpretable(results: Results) -> str:
    suffix = "_yes_only" if results.yes_only_leads else ""
    totals = getattr(results, f"table1{suffix}").groupby("method")[["count", "directions"]].sum()
    totals = totals[totals["directions"] > 0]
    ranked = totals.assign(share=totals["count"] / totals["directions"]).sort_values("share", ascending=False)
    parts = [
        f"{row['count']:,} of {row['directions']:,} by {method_label(row['method'])}"
        for row in ranked.reset_index().to_dict("records")
    ]
    sentence = f"the directions judged interpretable ({COUNTED[results.yes_only_leads]}) are {_named(parts)}"
    if decoys := results.decoys["directions"].sum():
        sentence += f"; {results.decoys[f'count{suffix}'].sum():,} of {counted(decoys, 'decoy')} passed"
    return f"{sentence}."


def _accuracy(results: ConceptResults) -> str:
    means = results.accuracy.groupby("method")["score"].mean().dropna().sort_values(ascending=False)
    parts = [f"{number(score)} by {method_label(str(method))}" for method, score in means.items()]
    averaged = ", averaged over models," if len(results.models) > 1 else ""
    return f"the accuracy of picking the end that was pushed towards the concept{averaged} is {_named(parts)}."


def _named(parts: list[str]) -> str:
    return listed(parts) if len(parts) <= MOST_NAMED else f"from {parts[0]} down to {parts[-1]}"
