from contextlib import closing
from threading import Event

import pytest

from tfrtool.parallel import read_ahead, run_in_order


def failing_after(*items):
    yield from items
    raise KeyError("the source failed")


@pytest.mark.parametrize(
    "run",
    [read_ahead, lambda items: run_in_order(lambda item: item, items, jobs=3)],
    ids=["read_ahead", "run_in_order"],
)
def test_a_sources_error_comes_after_all_its_items_even_false_ones(run):
    results = run(failing_after(None, 0, (), 1))
    assert [next(results) for _ in range(4)] == [None, 0, (), 1]
    with pytest.raises(KeyError, match="the source failed"):
        next(results)


def test_closing_a_reader_closes_its_source():
    source = (number for number in range(100))
    with closing(read_ahead(source)) as numbers:
        assert next(numbers) == 0
    assert list(source) == []


def test_a_failure_stops_the_running_tasks_and_waits_for_them():
    started, stop, ended = Event(), Event(), []

    def work(is_long):
        if not is_long:
            started.wait(60)
            raise KeyError("the task failed")
        started.set()
        ended.append(stop.wait(60))

    with pytest.raises(KeyError, match="the task failed"):
        list(run_in_order(work, [False, True], jobs=2, stop=stop))
    assert ended == [True]
