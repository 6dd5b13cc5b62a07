import re
import subprocess

import pytest

from analysis.exports import Export
from analysis.formats.latex import latex_text
from annotation.models import Answer
from annotation.panel import exclusion, people
from annotation.protocol.forms.form import Judgement
from annotation.protocol.forms.paper import CATEGORY_HINTS
from annotation.protocol.rules import Wording
from annotation.rounds.lifecycle import edit_wording
from annotation.rounds.opening import open_round
from annotation.rounds.simulation import simulate
from tests.support.rounds import (
    answer_all,
    answer_next,
    person,
    ready_round,
)
from tests.support.servers import program
from tests.support.tasks import task_lines

pytestmark = pytest.mark.django_db
HOSTILE = ("=cmd|' /C calc'!A0", r"[β] 100% $x_1^2$ & \end{document} ~#<b>中é😀")
COMMENT = "=1+1\n<script>x</script>\nthe, a, two, some, many, no, not"


@pytest.fixture
def round():
    no_effect = {"model": HOSTILE[0], "method": "pca", "direction": 3, "no_effect": True}
    round = ready_round(
        [*task_lines(models=HOSTILE, methods=("pca", "{=1+1}", "Coordinate-Low")), no_effect], stop="settled"
    )
    edit_wording(round, Wording(instruction="Ours.", categories=["-Tense", "insert_word", "Mood"]), actor="test")
    open_round(round, actor="test")
    people.rename(person(round), "Ada Okafor", "ada@example.org")
    answer_next(person(round, 1), Judgement("partial", "custom", "@mood", "other", COMMENT))
    answer_next(person(round, 2))
    exclusion.exclude(person(round, 2), "+careless", actor="test")
    answer_all(round, Judgement("yes", "-Tense"))
    return round


def test_the_latex_and_a_figure_compile_whatever_the_names_contain(round, tmp_path):
    pdflatex = program("pdflatex")
    Export(round).write(tmp_path, ["tables.tex", "figure-table1.pdf"])
    alphabet = latex_text(" ".join(map(chr, [*range(1, 0x500), *range(0x2000, 0x2300)])))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\listoftables\input{tables}"
        r"\includegraphics{figure-table1}\begin{table}\caption{"
        + alphabet[:3000].rsplit(" ", 1)[0]
        + "}\\end{table}\n"
        + alphabet
        + r"\end{document}"
    )
    for _ in range(2):
        done = subprocess.run([pdflatex, "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"")
        assert done.returncode == 0, done.stdout[-1500:]


@pytest.mark.parametrize(("models", "own"), [(3, 0), (3, 1), (9, 4)])
def test_the_latex_fits_the_page_of_a_plain_article(tmp_path, models, own):
    names = ["captions-small-latent", *(f"snli_beta{number}" for number in range(1, models))]
    categories = [*CATEGORY_HINTS, *["Tense", "Mood of the verb", "Negation", "Word order"][:own]]
    lines = task_lines(models=names, methods=("random", "coordinate", "pca"), directions=12)
    round = simulate(ready_round(lines, categories=categories), actor="test")
    Answer.objects.filter(verdict="yes", task__direction__number=1).update(category="custom")
    Export(round).write(tmp_path, ["tables.tex"])
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{tables}\end{document}"
    )
    command = [program("pdflatex"), "-halt-on-error", "paper"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert re.findall(r"Overfull.*|Float too large.*", log) == []
    assert ("continued" in (tmp_path / "tables.tex").read_text().split("tab:table3")[0]) == (own > 0)
