import shutil
import subprocess

import numpy as np
import pytest

import genoframe as gf


def batched(n=(12, 20, 7), p=300):
    rng, batch = np.random.default_rng(0), np.repeat(np.arange(len(n)), n)
    y = (rng.random(len(batch)) < 0.25 + 0.25 * batch).astype(int)
    noise = rng.normal(size=(len(batch), p)) * rng.lognormal(0, 0.3, (len(n), p))[batch]
    return 7 + noise + rng.normal(size=(len(n), p))[batch] + y[:, None] * (np.arange(p) < 30), y, batch


def slow_combat(X, batch):
    """Johnson et al. (2007), section 3, with no covariates."""
    members = [batch == code for code in np.unique(batch)]
    centre = X.mean(axis=0)
    pooled = np.sqrt(sum(((X[rows] - X[rows].mean(axis=0)) ** 2).sum(axis=0) for rows in members) / len(X))
    adjusted = np.empty_like(X)
    for rows in members:
        Z, n = (X[rows] - centre) / pooled, rows.sum()
        means, variances = Z.mean(axis=0), Z.var(axis=0, ddof=1)
        m, s2, tau2 = variances.mean(), variances.var(ddof=1), means.var(ddof=1)
        for _ in range(100):
            gamma = (n * tau2 * means + variances * means.mean()) / (n * tau2 + variances)
            variances = ((m * s2 + m**3) / s2 + ((Z - gamma) ** 2).sum(axis=0) / 2) / (n / 2 + (2 * s2 + m**2) / s2 - 1)
        adjusted[rows] = (Z - gamma) / np.sqrt(variances) * pooled + centre
    return adjusted


def test_it_follows_the_paper():
    X, _, batch = batched()
    np.testing.assert_allclose(
        gf.create("combat").fit(X, None, batch).transform(X, batch), slow_combat(X, batch), atol=1e-3
    )


def test_it_agrees_with_sva(tmp_path):
    if (
        not shutil.which("Rscript")
        or subprocess.run(
            ["Rscript", "-e", "stopifnot(nzchar(system.file(package='sva')))"], capture_output=True, check=False
        ).returncode
    ):
        pytest.skip("needs R with sva")
    X, _, batch = batched()
    np.savetxt(tmp_path / "in.txt", np.c_[batch, X])
    script = "x <- as.matrix(read.table('in.txt')); write(sva::ComBat(t(x[, -1]), x[, 1]), 'out.txt', 1)"
    subprocess.run(["Rscript", "-e", script], cwd=tmp_path, check=True, capture_output=True)
    ours = gf.create("combat").fit(X, None, batch).transform(X, batch)
    np.testing.assert_allclose(ours.ravel(), np.loadtxt(tmp_path / "out.txt"), atol=1e-3)


def test_a_batch_rich_in_cases_keeps_its_cases():
    X, y, batch = batched((100, 100, 100))
    kept, plain = (
        gf.create("combat", keep_outcome=keep).fit(X, y, batch).transform(X, batch) for keep in (None, False)
    )
    effects = [(values[y == 1] - values[y == 0].mean(axis=0))[:, :30].mean() for values in (kept, plain)]
    assert effects[0] == pytest.approx(1, abs=0.08)
    assert effects[1] < effects[0] - 0.1


def test_the_rules_for_a_new_batch():
    X, y, batch = batched()
    assert np.allclose(gf.create("combat").fit(X, y, batch).transform(X[:3], [9] * 3), X[:3])
    step = gf.create("combat", match_unseen=True).fit(X, y, batch)
    assert (
        np.abs(step.transform(X) - step.transform(X, batch)).mean() < 0.4 * np.abs(X - step.transform(X, batch)).mean()
    )


def test_a_batch_that_decides_the_outcome_is_left_alone():
    X, _, batch = batched()
    step = gf.create("combat").fit(X, (batch == 1).astype(int), batch)
    assert np.array_equal(step.transform(X, batch), X)
    assert next(step.outputs()).warning
