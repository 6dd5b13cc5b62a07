from collections import Counter
from itertools import combinations, product

from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.protocol.dealing import Hand, deal, share_out

CELLS = list(product("ab", "xyz"))


def hands_of(shapes):
    numbers = iter(range(10**6))
    return [Hand(*cell, [next(numbers) for _ in range(tasks)]) for cell, tasks in shapes]


def spread(counts):
    return max(counts) - min(counts)


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.sampled_from(CELLS), st.integers(1, 7)), min_size=1, max_size=25),
    st.integers(1, 14),
    st.integers(1, 3),
    st.integers(0, 9),
)
def test_dealing_is_complete_even_and_never_repeats(shapes, seats, copies, seed):
    hands, copies = hands_of(shapes), min(copies, seats)
    queues = deal(hands, seats, copies, seed)
    assert Counter(task for queue in queues for task in queue) == {
        task: copies for hand in hands for task in hand.tasks
    }
    assert all(len(queue) == len(set(queue)) for queue in queues)
    assert spread([len(queue) for queue in queues]) <= 1
    groups = [set(hand.tasks) for hand in hands]
    groups += [{task for hand in hands if (hand.model, hand.method) == cell for task in hand.tasks} for cell in CELLS]
    for tasks in groups:
        assert spread([len(tasks.intersection(queue)) for queue in queues]) <= 1
    assert deal(hands, seats, copies, seed) == queues


def test_the_papers_round_gives_everyone_75_tasks_and_mixes_the_panel():
    hands = hands_of([(cell, 5) for cell in product("abc", "xyz") for _ in range(20)])
    queues = deal(hands, 12, 1, seed=0)
    seen = [{task // 5 for task in queue} for queue in queues]
    assert [len(directions) for directions in seen] == [75] * 12
    assert all(first & second for first, second in combinations(seen, 2))
    for queue in queues:
        assert all(24 <= count <= 26 for count in Counter(hands[task // 5].method for task in queue).values())


@given(st.lists(st.integers(0, 5), max_size=12), st.dictionaries(st.integers(0, 5), st.sets(st.integers(0, 5))))
def test_spare_tasks_go_to_people_who_have_not_seen_them_whenever_there_are_any(spare, seen):
    takers = share_out(spare, seen, {}, seed=0)
    given_out = [(taker, direction) for taker, direction in zip(takers, spare, strict=True) if taker is not None]
    assert len(given_out) == len(set(given_out))
    assert not any(direction in seen[taker] for taker, direction in given_out)
    for direction, count in Counter(spare).items():
        able = sum(direction not in known for known in seen.values())
        assert sum(given == direction for _, given in given_out) == min(count, able)
