"""Names, order, numbering, units and digits change no reading, join or trial; or else the error names the cause."""

import numpy as np
import pandas as pd
import pytest

import genoframe as gf
from genoframe.base.decisions import deciding
from genoframe.outcomes.choice import choose_outcome
from genoframe.study.observed_values import gather_records
from genoframe.study.plan import options_of

N = 40
SEEDS = range(40)
ID_NAMES = ["Genotype", "line", "id", "entry", "IID", "germplasmName", "animal_no", "Code", "Sorte", "x"]
NUMBERINGS = [
    lambda rng: [f"Line{i}" for i in range(N)],
    lambda rng: [str(i) for i in range(1, N + 1)],
    lambda rng: [str(i) for i in rng.permutation(N) + 1],
    lambda rng: [str(i) for i in rng.choice(3 * N, N, replace=False) + 1],
    lambda rng: [str(i) for i in rng.choice(10**6, N, replace=False)],
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def markers(ids):
    return gf.Dataset(np.random.default_rng(0).integers(0, 3, (N, 20), np.int8), list(ids))


def saved(frame, path, rng, **options):
    """With its columns in any order."""
    frame[list(rng.permutation(frame.columns))].to_csv(path, index=False, **options)
    return path


def or_a_stop(action, causes):
    """The result, or None after an error that names one of the causes."""
    try:
        return action()
    except gf.GenoframeError as error:
        if not any(cause in str(error) for cause in causes):
            raise
        return None


def plots(rng):
    """Two trials of half the lines, in each of two sites and years."""
    merit, parts = rng.normal(size=N), []
    for site in ("North", "South"):
        for year in (2020, 2021):
            for half, lines in enumerate(np.split(rng.permutation(N), 2)):
                y = rng.normal(30, 4) + merit[lines] + rng.normal(0, 0.7, len(lines))
                parts.append(pd.DataFrame({"k": lines, "s": site, "t": year, "u": f"{site}{year}{half}", "y": y}))
    return pd.concat(parts, ignore_index=True)


def trial_of(data, **settings):
    def outcome_of(table):
        return choose_outcome(table, "y", "number", {}, lambda _: True)[0]

    return gather_records(data, gf.Settings.of(target="y", **settings), outcome_of, [])


def assert_same(first, second):
    np.testing.assert_array_equal(first.X, second.X)
    assert (first.samples, first.features, first.records) == (second.samples, second.features, second.records)


@pytest.mark.slow
@pytest.mark.parametrize("keyword", ["samples", "records"])
def test_rows_go_to_their_own_samples(tmp_path, keyword):
    n_read = 0
    for seed in range(3 * len(SEEDS)):
        rng = np.random.default_rng(seed)
        ids, key = np.array(pick(rng, NUMBERINGS)(rng)), pick(rng, ID_NAMES)
        present = rng.permutation(N)[: pick(rng, [N, N, N - 5, N // 2])]
        n_rounds = 1 if keyword == "samples" else pick(rng, [1, 3])
        owners = np.concatenate([rng.permutation(present) for _ in range(n_rounds)])
        sheet = pd.DataFrame({key: ids[owners], "y": owners + 0.5})
        extras = {
            pick(rng, ["Plot", "plot_no", "order", "entry_no"]): np.arange(len(owners)) % len(present) + 1,
            pick(rng, ["obs", "ID", "nr"]): np.arange(len(owners)) + 1,
            "Rep": np.arange(len(owners)) // len(present) + 1,
            "age": rng.integers(18, 70, len(owners)),
            "remark": rng.choice(["ok", "wet"], len(owners)),
        }
        sheet = sheet.assign(**{name: cells for name, cells in extras.items() if rng.random() < 0.4})
        given = {keyword: saved(sheet, tmp_path / "sheet.csv", rng)}
        data = or_a_stop(lambda: gf.read(markers(ids), **given), [f"--sheet-id {key}"])  # noqa: B023
        n_read += data is not None
        data = data or gf.read(markers(ids), **given, sheet_id=key)
        expected = [k + 0.5 if k in present else None for k in range(N)]
        assert data.column("y").to_pylist() == expected, (seed, list(sheet))
    assert n_read > 2 * len(SEEDS)


def test_a_sheets_values_are_kept(tmp_path):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        ids, unit, digits = NUMBERINGS[0](rng), pick(rng, [0.01, 1, 5, 1000]), pick(rng, [0, 1, 4])
        values = {
            "count": rng.binomial(2, 0.4, N),
            "change": (rng.normal(0, 2, N) * unit).round(digits),
            "size": (rng.lognormal(3, 0.4, N) * unit).round(digits),
        }
        path = saved(pd.DataFrame({pick(rng, ["IID", "id", "Code"]): ids, **values}), tmp_path / "sheet.csv", rng)
        target = pick(rng, [None, *values])
        data = or_a_stop(lambda: gf.read(markers(ids), path, target=target), [f"--missing {target}="])  # noqa: B023
        data = data or gf.read(markers(ids), path, target=target, missing="none")
        for name, column in values.items():
            assert data.column(name).to_pylist() == column.tolist(), (seed, name)


@pytest.mark.slow
def test_the_environments_are_the_trials(tmp_path):
    n_found = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        records, ids = plots(rng), np.array(NUMBERINGS[0](rng))
        trials = pd.factorize(records["u"])[0]
        names = {
            "s": pick(rng, ["site", "locationName", "Ort"]),
            "t": pick(rng, ["year", "studyYear", "Jahr"]),
            "u": pick(rng, ["trial", "studyName", "Experiment", "nursery", "code"]),
        }
        records["u"] = pick(rng, [records["u"], 100 + rng.permutation(8)[trials]])
        records["line"] = [pick(rng, [str, str.upper])(name) for name in ids[records.pop("k")]]
        records["lodging"] = (records["y"] / 2 + rng.normal(size=len(records))).round()
        records["scorer"] = rng.choice(["Ann", "Bo"], len(records))
        records["y"] = (records["y"] * pick(rng, [0.1, 1, 1000])).round(pick(rng, [1, 3]))
        data = gf.read(markers(ids), records=saved(records.rename(columns=names), tmp_path / "plots.csv", rng))
        found = or_a_stop(lambda: trial_of(data), [f"'{names['u']}'"])  # noqa: B023
        if found:
            n_found += 1
            stated = trial_of(data, environment=names["u"])
            assert len(found.trial) == len(records)
            np.testing.assert_allclose(found.data.column("y"), stated.data.column("y"), err_msg=str(seed))
        else:
            assert names["u"] in ("nursery", "code")
    assert n_found


@pytest.mark.slow
def test_every_measurement_stays_a_feature(tmp_path):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        levels = rng.normal(8, 2, 60)
        levels[rng.choice(60, 3)] = 20
        logs = (levels if rng.random() < 0.5 else np.sort(levels)) + rng.normal(0, 0.5, (N, 60))
        values = pick(rng, [logs, 2**logs, 2**logs / 1000, 2**logs * 1000, 100 * 2**logs / (2**logs).sum(1)[:, None]])
        letters = ["".join(rng.choice(list("BCDFGHJKLMNPQ"), 5)) for _ in range(60)]
        mirnas = [f"hsa-{'let' if j < 4 else 'miR'}-{j}a" for j in range(60)]
        names = pick(rng, [[f"P{10000 + j}" for j in range(60)], mirnas, letters, [name.title() for name in letters]])
        frame = pd.DataFrame(values, pd.Index(NUMBERINGS[0](rng), name="sample_id"), names)
        frame = pick(rng, [frame, frame.T.rename_axis("gene")])
        frame.to_csv(tmp_path / "data.csv", float_format=pick(rng, ["%.7g", "%.4g", "%.2f", "%.0f", None]))
        assert gf.read(tmp_path / "data.csv", kind="expression").feature_ids == names, seed


def test_row_numbers_do_not_pass_for_the_datas_ids(tmp_path):
    rng = np.random.default_rng(0)
    for ids in (NUMBERINGS[0](rng), NUMBERINGS[2](rng)):
        frame = pd.DataFrame(markers(ids).X, range(1, N + 1)).add_prefix("m")
        frame.insert(0, "taxa", ids)
        frame.to_csv(tmp_path / "data.csv")
        sheet = {"Plot": range(1, N + 1), "taxa": ids[::-1], "y": np.arange(N)[::-1] + 0.5}
        data = or_a_stop(lambda: gf.read(tmp_path / "data.csv", sheet), ["--id-column 'taxa'"])  # noqa: B023
        data = data or gf.read(tmp_path / "data.csv", sheet, id_column="taxa")
        assert (data.sample_ids, data.column("y").to_pylist()) == (ids, list(np.arange(N) + 0.5))


@pytest.mark.parametrize("has_environments", [True, False])
@pytest.mark.parametrize("is_turned", [True, False])
def test_the_reported_decisions_give_the_same_result_with_no_guess(tmp_path, is_turned, has_environments):
    rng = np.random.default_rng(0)
    ids, records = np.array(NUMBERINGS[1](rng)), plots(rng)
    frame = pd.DataFrame(np.where(rng.random((N, 20)) < 0.05, 9, markers(ids).X), ids).add_prefix("m")
    frame["tissue"] = "leaf"
    (frame.T if is_turned else frame).to_csv(tmp_path / "data.csv")
    # 9 is a code among the calls, and a value here.
    sheet = {"animal": ids, "pen": np.arange(N) % 10 + 1, "age": [-999, *rng.uniform(20, 50, N - 1)]}
    records = records.assign(Genotype=ids[records["k"]]).rename(columns={"u": "trial"})
    given = {"samples": sheet, "records": records[["Genotype", "y", *["trial"] * has_environments]]}
    with deciding() as decisions:
        data = gf.read(tmp_path / "data.csv", **given)
        found = trial_of(data)
    options = options_of([*data._origin.decisions, *decisions])
    assert options == {
        **{"format": "csv", "encoding": "utf-8", "delimiter": ",", "header_row": 1, "id_matching": "exact"},
        "drop_outliers": ["none"],
        "kind": "genotypes",
        "orientation": "samples-in-columns" if is_turned else "samples-in-rows",
        "id_column": "",
        "sample_columns": ["tissue"],
        "sheet_id": ["animal", "Genotype"],
        "missing": ["features=9", "age=-999", "none"],
        "environment": "trial" if has_environments else "none",
    }
    settings = {name: options.pop(name) for name in ("environment", "drop_outliers")}
    with deciding() as again:
        same = gf.read(tmp_path / "data.csv", **given, **options)
        stated = trial_of(same, **settings)
    assert [*same._origin.decisions, *again] == []
    assert_same(data, same)
    assert (stated.settings.environment, stated.data.samples) == (found.settings.environment, found.data.samples)


def test_sheet_ids_are_for_all_sheets_or_for_each():
    with pytest.raises(gf.GenoframeError, match="3 times for 2 sheets"):
        gf.read(markers(map(str, range(N))), [{"a": ["1"]}, {"b": ["1"]}], sheet_id=["a", "b", "c"])


def test_neither_parent_is_taken_for_a_hybrids_id():
    hybrids = {"dent": np.arange(100) % 24, "flint": 24 + np.arange(100) % 16, "y": np.arange(100) / 7}
    lines = gf.read(markers(map(str, range(N))), records=hybrids)
    with pytest.raises(gf.GenoframeError, match=r"--parents dent,flint.*--sheet-id dent or --sheet-id flint"):
        gf.train("gblup", lines, "y")


@pytest.mark.parametrize("column", ["Plot", "score"])
def test_numbers_do_not_stand_in_for_ids_that_match_nothing(column):
    numbers = np.arange(N) % (N if column == "Plot" else 5) + 1
    with pytest.raises(gf.GenoframeError, match=f"'{column}' match .* by chance"):
        gf.read(markers(map(str, range(1, N + 1))), records={"line": [f"G{i}" for i in range(N)], column: numbers})
