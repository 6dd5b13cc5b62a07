import re
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.protocol.alignment import align, lay_out
from annotation.protocol.rules import Rules
from annotation.protocol.shape import PAPER_SHAPE
from annotation.templatetags.jury import grid, markdown
from generation.method.describing import summarise

sentence = st.lists(st.sampled_from(["a", "b", "c", "dog"]), max_size=8).map(" ".join)


def versions_html(versions, **rules):
    return grid([versions], Rules(name="s", **rules))


@cache
def common_length(a, b):
    if not a or not b:
        return 0
    return 1 + common_length(a[1:], b[1:]) if a[0] == b[0] else max(common_length(a[1:], b), common_length(a, b[1:]))


@settings(max_examples=300)
@given(st.lists(sentence, min_size=5, max_size=5))
def test_every_word_is_shown_and_as_many_as_possible_line_up(versions):
    rows = align(versions, versions[2])
    for version, row in zip(versions, rows, strict=True):
        assert "".join(text for text, _ in row).split() == version.split()
        kept = [(cell, above) for cell, above in zip(row, rows[2], strict=True) if cell[0] and not cell[1]]
        assert all(cell.text.strip() == above.text.strip() for cell, above in kept)
        assert len(kept) == common_length(tuple(version.split()), tuple(versions[2].split()))


def test_changed_words_are_marked_unless_the_study_says_not():
    versions = ["a dog runs.", "a dog runs home.", "a dog runs home.", "two dogs runs home.", "狗 runs far home."]
    assert re.findall("<mark>(.*?)</mark>", versions_html(versions)) == ["two", "dogs", "狗", "far"]
    assert versions_html(versions).count('class="gone"') == 1
    assert not re.search("mark|gone", versions_html(versions, mark_changes=False))


def test_versions_too_different_for_columns_still_line_up_at_their_start():
    words = [f"word{number}" for number in range(8)]
    versions = [" ".join([*words[:place], "x" * 30, *words[place:]]) for place in (2, 4, 0, 6, 7)]
    html = versions_html(versions)
    assert "fit-115" in html
    assert [re.sub("<.*?>", "", line).split()[1:] for line in html.split("</p>")[:5]] == [
        text.split() for text in versions
    ]


def test_markup_never_runs():
    hostile = "<img src=x onerror=alert(1)>"
    assert "<img" not in versions_html([hostile, "b", hostile, hostile + " c", ""])
    html = markdown(
        f"{hostile} [a](javascript:alert(1)) ![b](http://example.org/b.png)\n\n```versions\n{hostile}\n```",
        Rules(name="s"),
    )
    assert "<img" not in html
    assert 'href="javascript' not in html


def marked(unshifted, version):
    return re.findall("<mark>(.*?)</mark>", versions_html([unshifted] * 4 + [version]), re.DOTALL)


@given(
    st.lists(st.text(st.sampled_from("ab .,\n\t猫แมבש\u0301😀"), max_size=12), min_size=5, max_size=5), st.booleans()
)
def test_any_text_is_laid_out_exactly_as_it_was_written(versions, aligned):
    for version, line in zip(versions, lay_out(versions, PAPER_SHAPE, aligned=aligned).lines, strict=True):
        shown = "".join(cell.text for cells in (*line.in_columns, line.rest) for cell in cells)
        assert shown == (version if version.strip() else "")


@pytest.mark.parametrize(
    ("unshifted", "version", "expected"),
    [
        ("rain falls, night comes.", "rain falls; night comes.", [";"]),
        ("a dog runs.", "a dog runs home.", ["home"]),
        ("rain falls", "rain\nfalls", ['<span class="break"></span>\n']),
        ("if a:\n  b", "if a:\n    b", ["    "]),
        ("แมวสีขาวนอนอยู่", "แมวสีดำนอนอยู่", ["ดำ"]),
        ("एक सफ़ेद बिल्ली", "एक काली बिल्ली", ["काली"]),
    ],
)
def test_only_what_changes_is_marked_in_any_script(unshifted, version, expected):
    assert marked(unshifted, version) == expected


def test_a_line_runs_the_way_of_most_of_its_letters_and_mixed_lines_have_no_columns():
    group = lay_out(["BMW طراز أسود أمام البيت"] * 4 + ["A black car by the house"], PAPER_SHAPE)
    assert [line.direction for line in group.lines] == ["rtl"] * 4 + ["ltr"]
    assert not any(line.in_columns for line in group.lines)


def test_an_empty_version_leaves_the_others_lined_up():
    others = ["a big dog runs home", "a dog runs home", "a cat runs home", "a cat runs away"]
    with_empty, without = (lay_out([first, *others], PAPER_SHAPE).lines[1:] for first in ("", others[0]))
    assert with_empty == without


def test_wide_letters_count_double():
    assert lay_out(["猫" * 60] * 5, PAPER_SHAPE).fit == 140


def test_words_are_described_whole_in_any_script():
    groups = [
        [f"{number} {colour} बिल्ली कुर्सी पर सो रही है" for colour in ["काली"] * 2 + ["सफ़ेद"] * 3] for number in range(9)
    ]
    assert summarise([groups], PAPER_SHAPE) == [("+ सफ़ेद; − काली", 0)]
