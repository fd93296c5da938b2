"""The exchange delivers everything in order, in a number of tasks that grows about in line with the parts."""

from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalflow.core.exchange import exchange


class Counting:
    tasks = 0

    def map(self, function, calls):
        self.tasks += len(calls)
        return [function(*each) for each in calls]


def split(parts, spans):
    return [[letter for letter in chain(*parts) if letter[0] in span] for span in spans]


@given(st.data(), st.integers(1, 300))
def test_each_destination_gets_its_own_in_the_order_of_the_parts(data, count):
    addresses = data.draw(st.lists(st.lists(st.integers(0, count - 1)), min_size=1, max_size=40))
    parts = [[(to, (part, place)) for place, to in enumerate(each)] for part, each in enumerate(addresses)]
    arrived = exchange(parts, split, range(count), Counting())
    assert len(arrived) == count
    for destination, pieces in enumerate(arrived):
        assert list(chain(*pieces)) == [letter for letter in chain(*parts) if letter[0] == destination]


@pytest.mark.parametrize("parts", [16, 25, 256, 257, 2500])
def test_tasks_stay_under_fifty_a_part(parts):
    workers = Counting()
    exchange([[]] * parts, split, range(parts), workers)
    assert workers.tasks < 50 * parts
