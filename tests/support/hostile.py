"""A finished round whose names and comments would break any format that did not escape them."""

from annotation.panel import exclusion, people
from annotation.protocol.forms.form import Judgement
from annotation.protocol.rules import Wording
from annotation.rounds.lifecycle import edit_wording
from annotation.rounds.opening import open_round
from tests.support.rounds import answer_all, answer_next, person, ready_round
from tests.support.tasks import task_lines

HOSTILE = ("=cmd|' /C calc'!A0", r"[β] 100% $x_1^2$ & \end{document} ~#<b>中é😀")
COMMENT = "=1+1\n<script>x</script>\nthe, a, two, some, many, no, not"


def hostile_round():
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
