import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest
from sklearn.preprocessing import FunctionTransformer

import genoframe as gf
from genoframe.learn.memo import Memo
from genoframe.testing import simulate_expression
from support import command, run_process, with_columns

SLOW_RECIPE = """
import time
import genoframe as gf
from sklearn.preprocessing import FunctionTransformer

def wait(X):
    time.sleep(0.1)
    return X

pipeline = gf.Pipeline([FunctionTransformer(wait), gf.create("stepwise-lda")])
"""


def done_at_start(pipeline, data, folder, **settings):
    heard = []
    result = gf.evaluate(
        pipeline,
        data,
        "label",
        repeats=1,
        checkpoint=folder,
        progress=lambda _, done, __: heard.append(done),
        **settings,
    )
    return heard[0], result


@pytest.mark.slow
def test_finished_folds_are_reused_only_for_the_same_data_and_settings(tmp_path):
    data = simulate_expression()
    _, first = done_at_start("signature", data, tmp_path)
    next(tmp_path.iterdir()).write_bytes(b"cut short")
    reused, second = done_at_start("signature", data, tmp_path)
    assert reused == 4
    assert second.predictions.equals(first.predictions)
    changed = data.X.copy()
    changed[0, 0] += 1e-6
    assert done_at_start("signature", with_columns(data, changed), tmp_path)[0] == 0
    assert done_at_start(gf.recipe("signature", max_genes=3), data, tmp_path)[0] == 0
    for settings in ({"seed": 1}, {"covariates": "age"}, {"positive": "A"}, {"group": "patient"}):
        assert done_at_start("signature", data, tmp_path, **settings)[0] == 0


def test_folds_are_not_reused_once_a_group_that_was_found_is_named(tmp_path):
    data = simulate_expression(60)
    places = np.argsort(np.argsort(data.sample_ids))
    data = with_columns(data, donor=[f"D{place // 2:02}" for place in places])
    _, found = done_at_start("signature", data, tmp_path)
    reused, named = done_at_start("signature", data, tmp_path, group="donor")
    assert np.array_equal(found.study.roles.groups, named.study.roles.groups)
    # Only with a named group are held-out samples screened for no-calls.
    assert reused == 0


def test_processes_give_the_predictions_of_a_serial_run():
    data = simulate_expression(60, 4000)
    serial, parallel = (gf.evaluate("signature", data, "label", repeats=1, n_jobs=n) for n in (1, 2))
    assert serial.predictions.equals(parallel.predictions)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def slow_run(tmp_path):
    simulate_expression().save(tmp_path / "data.parquet")
    (tmp_path / "slow.py").write_text(SLOW_RECIPE)
    return ["train", tmp_path / "data.parquet", "--target", "label", "--recipe", f"{tmp_path}/slow.py:pipeline"]


def results(folder):
    return {path.name: path.read_bytes() for path in [*folder.iterdir(), *folder.glob("figures/*")] if path.is_file()}


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_leaves_earlier_outputs_whole_and_resumes(slow_run, tmp_path, stop):
    out, unbroken = tmp_path / "out", tmp_path / "unbroken"
    assert run_process(*slow_run[:4], "--repeats", 1, "--out", out).returncode == 0
    earlier = results(out)
    with subprocess.Popen(command(*slow_run, "--out", out), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        wait_for(lambda: len(list(out.glob(".resume/[!.]*.npz"))) >= 6)
        process.send_signal(stop)
        # The pipes close only when the workers have ended too.
        _, errors = process.communicate(timeout=60)
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    assert b"Traceback" not in errors
    assert results(out) == earlier

    resumed = run_process(*slow_run, "--out", out)
    assert "Resuming" in resumed.stderr
    assert run_process(*slow_run, "--out", unbroken).returncode == 0
    for name in ("predictions.tsv", "signature.tsv", "summary.json"):
        assert results(out)[name] == results(unbroken)[name]
    assert results(out / "earlier-1") == earlier
    assert not (out / ".resume").exists()


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers on loopback, started as the manual says."""
    distributed = pytest.importorskip("distributed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, options = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    worker = ["worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", str(tmp_path)]
    with ExitStack() as stack:
        processes = []
        for arguments in (["scheduler", "--port", str(port)], worker, worker):
            process = subprocess.Popen([sys.executable, "-m", "dask", *arguments, *options], stderr=subprocess.DEVNULL)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        client = stack.enter_context(distributed.Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield address, client, processes[1:]


@pytest.mark.slow
def test_a_cluster_gives_the_serial_predictions_even_if_a_worker_dies(cluster, slow_run, tmp_path):
    address, client, workers = cluster
    data, settings = simulate_expression(60, 4000), {"repeats": 6, "permutations": 3}
    serial = gf.evaluate("signature", data, "label", n_jobs=1, **settings)
    copies = []

    def count_copies(*_):
        held = client.who_has()
        copies.append(sum(len(holders) for key, holders in held.items() if str(key).startswith("Study")))

    remote = gf.evaluate("signature", data, "label", scheduler=client, progress=count_copies, **settings)
    assert remote.predictions.equals(serial.predictions)
    assert remote.permutation.shuffled.tolist() == serial.permutation.shuffled.tolist()
    assert max(copies) == 2

    for name, where in (("here", ["--jobs", 1]), ("there", ["--scheduler", address])):
        assert run_process(*slow_run, "--repeats", 1, *where, "--out", tmp_path / name).returncode == 0
    assert results(tmp_path / "here")["predictions.tsv"] == results(tmp_path / "there")["predictions.tsv"]

    def kill_one(task, done, _):
        if task == "Validating" and done == 5:
            os.kill(workers[0].pid, signal.SIGKILL)

    survived = gf.evaluate("signature", data, "label", scheduler=address, progress=kill_one, **settings)
    assert workers[0].wait(10) == -signal.SIGKILL
    assert survived.predictions.equals(serial.predictions)


@pytest.mark.slow
def test_sharing_label_free_steps_changes_no_result(monkeypatch):
    data, settings = simulate_expression(60, 1200), {"repeats": 1, "permutations": 3, "n_jobs": 1}
    shared = gf.evaluate("signature", data, "label", **settings)
    monkeypatch.setattr(Memo, "get", lambda *_: None)
    alone = gf.evaluate("signature", data, "label", **settings)
    assert shared.predictions.equals(alone.predictions)
    assert shared.permutation.shuffled.tolist() == alone.permutation.shuffled.tolist()


def leaving_traces(folder):
    """A slow pipeline that notes each process in which it runs."""

    def wait(X):
        (folder / f"{os.getpid()}.pid").touch()
        time.sleep(0.03)
        return X

    return gf.Pipeline([FunctionTransformer(wait), gf.create("stepwise-lda")])


@pytest.mark.slow
def test_a_lone_worker_is_used_and_a_late_one_takes_over_from_it(cluster, tmp_path):
    address, client, workers = cluster
    data, late = simulate_expression(), []
    workers[1].kill()
    wait_for(lambda: len(client.nthreads()) == 1)

    def replace_the_worker(task, done, _):
        if task == "Validating" and done == 3:
            late.append(subprocess.Popen(workers[0].args, stderr=subprocess.DEVNULL))
            workers[0].kill()

    try:
        found = gf.evaluate(
            leaving_traces(tmp_path), data, "label", repeats=6, scheduler=address, progress=replace_the_worker
        )
    finally:
        for process in late:
            process.kill()
            process.wait()
    assert {int(path.stem) for path in tmp_path.glob("*.pid")} == {workers[0].pid, late[0].pid}
    assert found.predictions.equals(
        gf.evaluate(leaving_traces(tmp_path), data, "label", repeats=6, n_jobs=1).predictions
    )


@pytest.mark.slow
def test_a_killed_local_worker_ends_no_run(slow_run, tmp_path):
    recipe = SLOW_RECIPE.replace("import time", "import multiprocessing, os, time").replace(
        "    time.sleep",
        "    if multiprocessing.current_process().name != 'MainProcess':\n        os.kill(os.getpid(), 9)\n    "
        "time.sleep",
    )
    (tmp_path / "slow.py").write_text(recipe)
    finished = run_process(*slow_run, "--jobs", 2, "--out", tmp_path / "out")
    assert finished.returncode == 0
    assert "A worker process ended" in finished.stderr
    assert "Traceback" not in finished.stderr


@pytest.mark.slow
def test_an_adaptive_cluster_with_no_worker_scales_up(tmp_path):
    pytest.importorskip("distributed")
    script = """
import genoframe as gf
from distributed import Client, LocalCluster
from genoframe.testing import simulate_expression

run = "signature", simulate_expression(), "label"
place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
with LocalCluster(n_workers=0, processes=False, **place) as cluster, Client(cluster) as client:
    cluster.adapt(minimum=0, maximum=1, interval="50ms")
    remote = gf.evaluate(*run, repeats=1, permutations=2, scheduler=client)
assert remote.predictions.equals(gf.evaluate(*run, repeats=1, n_jobs=1).predictions)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, timeout=120, check=True)
