import re

from annotation.protocol.rules import Rules
from annotation.protocol.sizing import Plan, describe_sizing


def sizing(**directions):
    plan = Plan(Rules(name="trial"), {("model", method): count for method, count in directions.items()}, 5, ())
    return describe_sizing(plan)


def test_methods_of_unlike_sizes_are_each_given_their_own_power():
    largest, smallest, *_ = sizing(pca=20, random=20, mine=4)
    assert largest.startswith("Between PCA (20 directions) and Random (20 directions)")
    assert smallest.startswith("Between mine (4 directions) and PCA (20 directions)")
    found = [float(re.search(r"0\.\d\d", text)[0]) for text in (sizing(a=20, b=20, c=20)[0], largest, smallest)]
    assert found[0] == found[1] < found[2]
