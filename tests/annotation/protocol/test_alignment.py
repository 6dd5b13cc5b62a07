import re
from functools import cache

from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.protocol.alignment import align
from annotation.protocol.rules import Rules
from annotation.templatetags.jury import grid, markdown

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
        assert all(cell == above for cell, above in kept)
        assert len(kept) == common_length(tuple(version.split()), tuple(versions[2].split()))


def test_changed_words_are_marked_unless_the_study_says_not():
    versions = ["a dog runs.", "a dog runs home.", "a dog runs home.", "two dogs runs home.", "狗 runs far home."]
    assert re.findall("<mark>(.*?)</mark>", versions_html(versions)) == ["two", "dogs", "狗", "far"]
    assert versions_html(versions).count('class="gone"') == 2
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
