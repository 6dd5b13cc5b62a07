import re
import subprocess

import pytest

from analysis.exports import Export
from analysis.formats.latex import latex_text
from annotation.models import Answer
from annotation.protocol.forms.paper import CATEGORY_HINTS
from annotation.protocol.own_questions import READY_MADE
from annotation.rounds.simulation import simulate
from tests.support.hostile import hostile_round
from tests.support.rounds import (
    ready_round,
    steered_round,
)
from tests.support.servers import program
from tests.support.tasks import task_lines

pytestmark = pytest.mark.django_db


@pytest.fixture
def round():
    return hostile_round()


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


def compile_articles(folder, body):
    """In one column and in two. Fails on anything that overflows, and on a reference that leads nowhere."""
    for options in ("onecolumn", "twocolumn"):
        (folder / "paper.tex").write_text(
            rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}Text.{body}\end{{document}}"
        )
        command = [program("pdflatex"), "-halt-on-error", "paper"]
        for _ in range(2):
            log = subprocess.run(command, cwd=folder, capture_output=True, text=True, input="", check=True).stdout
        assert re.findall(r"Overfull.*|Float too large.*|.*undefined.*|.*multiply.*", log) == []


@pytest.mark.parametrize(("models", "own", "stop"), [(1, 0, "never"), (3, 1, "settled"), (9, 4, "never")])
def test_six_methods_with_long_names_fit_one_column_and_two(tmp_path, models, own, stop):
    names = [f"SmolLM2_135M_Instruct_layer_{number:02}" for number in range(1, models + 1)]
    methods = [f"Mean-Difference-Of-Words-no-{letter}{letter}" for letter in "ABCMW"] + ["中文方法"]
    categories = [*CATEGORY_HINTS, *["Tense", "Mood of the verb", "Negation", "Word order"][:own]]
    lines = task_lines(models=names, methods=methods, directions=6)
    questions = [dict(READY_MADE["fluency"]), dict(READY_MADE["change"])]
    round = simulate(ready_round(lines, categories=categories, stop=stop, decoys=3, questions=questions), actor="test")
    Answer.objects.filter(verdict="yes", task__direction__number=1).update(category="custom")
    Export(round).write(tmp_path, ["tables.tex"])
    compile_articles(tmp_path, r"\input{tables}")
    floats = re.findall(
        r"\\toprule\n(.*?)\n\\midrule\n(.*?)\n.*?\\caption\[(.*?)\]", (tmp_path / "tables.tex").read_text(), re.S
    )
    headers = {}
    for header, first_row, title in floats:
        assert headers.setdefault(title.removesuffix(", continued"), header) == header  # never cut between columns
        assert all(label.strip() for label in first_row.split(" & ")[:2])


def test_a_half_finished_concept_round_fits_too(tmp_path):
    methods = [f"Mean-Difference-Of-Words-no-{letter}{letter}" for letter in "ABCMWZ"]
    lines = task_lines(models=["SmolLM2_135M_Instruct_layer_15"], methods=methods, directions=10)
    lines = [line | {"concept": f"written as a formal letter no {line['direction']}"} for line in lines]
    round = simulate(ready_round(lines, form="concept"), actor="test")
    Answer.objects.filter(task__number__gt=3).delete()
    Export(round).write(tmp_path, ["tables.tex"])
    compile_articles(tmp_path, r"\input{tables}")


def test_each_table_is_a_file_of_its_own_and_a_figure_fits_a_column(round, tmp_path):
    export = Export(round)
    singles = [name for name in export.files if name.endswith(".tex") and name != "tables.tex"]
    assert {"table1.tex", "table4.tex", "table-scores.tex"} <= set(singles)
    export.write(tmp_path, [*singles, "figure-table1.pdf"])
    figure = r"\begin{figure}\includegraphics{figure-table1}\end{figure}"
    compile_articles(tmp_path, "".join(rf"\input{{{name}}}" for name in singles) + figure)
    assert r"Table~\ref{tab:table1}" in (tmp_path / "table3.tex").read_text()
    assert b"/FontFile2" in (tmp_path / "figure-table1.pdf").read_bytes()


def test_the_methods_compile_within_their_column_and_lose_no_word(small_lm, tmp_path):
    round = steered_round(small_lm, model={"name": "100%_" + "0123456789abcdef" * 3})
    Export(simulate(round, actor="test")).write(tmp_path, ["methods.tex"])
    text = (tmp_path / "methods.tex").read_text()
    assert text.isascii()
    assert not re.search(r"(?<!\\)%|U\+", text)
    compile_articles(tmp_path, r"\input{methods}")
