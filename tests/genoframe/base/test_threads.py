import subprocess
import sys
import threading

import pytest

import genoframe as gf


@pytest.mark.parametrize("n_jobs", [None, 2, 9])
def test_results_keep_their_order_and_an_error_reaches_the_caller(n_jobs):
    assert gf.thread_map(lambda item: item**2, iter(range(6)), n_jobs) == [0, 1, 4, 9, 16, 25]
    assert gf.thread_map(str, [], n_jobs) == []
    with pytest.raises(ZeroDivisionError):
        gf.thread_map(lambda item: 1 / (item - 3), range(6), n_jobs)


def test_a_long_item_learns_that_another_has_failed():
    both_begun, seen = threading.Barrier(2), []

    def work(fails):
        both_begun.wait(30)
        if fails:
            raise KeyboardInterrupt
        for _ in range(3000):
            if not threads.stopping:
                threading.Event().wait(0.01)
        seen.append(threads.stopping)

    with pytest.raises(KeyboardInterrupt), gf.Threads(2) as threads:
        threads.map(work, [True, False])
    assert seen == [True]


def test_a_tally_counts_every_thread_but_reports_from_the_callers():
    reports, both_begun = [], threading.Barrier(2)

    def work(units):
        both_begun.wait(30)
        count(units)

    with gf.tally(lambda *said: reports.append((threading.get_ident(), *said)), "Work", 5) as count:
        gf.thread_map(work, [2, 3], 2)
    assert {thread for thread, *_ in reports} == {threading.get_ident()}
    assert reports[-1][1:] == ("Work", 5, 5)


def test_threads_serve_a_thread_that_outlives_the_main_one():
    program = (
        "import threading, genoframe as gf; each = gf.thread_map\n"
        "def work(): threading.main_thread().join(); print(each(abs, [-1, -2], 2))\n"
        "threading.Thread(target=work).start()"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert done.stdout == "[1, 2]\n", done.stderr
