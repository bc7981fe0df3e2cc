import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from sklearn.base import BaseEstimator, TransformerMixin

import genoframe as gf
from genoframe.testing import simulate_expression, simulate_genotypes
from support import register, with_columns

HOSTILE = "<script>console.error('ran')</script>"


def report(analysis, folder):
    analysis.write(folder)
    return (folder / "report.html").read_text()


@pytest.fixture(scope="module")
def hostile():
    """The sample with the hostile name is mislabelled, so that the report names it."""
    data = simulate_expression(n_features=100)
    values, ids = data.samples["value"].to_numpy(), data.sample_ids
    labels = [r"<b>$\frac$" if label == "A" else "陽性" for label in data.samples["label"].to_pylist()]
    ids[values.argmax()], labels[values.argmax()] = HOSTILE, labels[values.argmin()]
    return gf.analyze("signature", with_columns(data, sample_id=ids, label=labels), "label", repeats=2)


def test_the_report_runs_from_the_verdict_to_what_repeats_the_run(hostile, tmp_path):
    text = report(hostile, tmp_path)
    parts = [
        "better than chance",
        "In brief",
        "Decided for you",
        "What to do next",
        "ROC",
        "Heat map",
        "Score against the size",
        "<h2>Methods",
        "Vickers",
        "SHA-256",
    ]
    assert sorted(parts, key=text.index) == parts
    assert "<script" not in text
    assert "&lt;script&gt;" in text


def test_noise_is_called_nothing(tmp_path):
    text = report(gf.analyze("signature", simulate_expression(effect=0), "label", repeats=2), tmp_path)
    assert "Nothing was found" in text
    assert "they are not findings" in text


def test_a_confounded_result_is_not_called_a_finding():
    data = simulate_expression()
    verdict = gf.analyze(
        "signature", with_columns(data, lab=data.samples["label"]), "label", batch="lab", repeats=1, permutations=2
    )
    said = verdict.summary()["verdict"]
    assert said["status"] == "confounded"
    assert "The batch alone scores 1.00" in " ".join(said["sentences"])


def test_proxies_are_correlated_genes_outside_the_signature():
    analysis = gf.analyze(gf.recipe("signature", max_genes=1), simulate_expression(), "label", repeats=1)
    (row,) = analysis.signature.to_pylist()
    names = {text.split()[0] for text in row["stand_ins"].split(", ")}
    assert len(names) == 3
    assert names < {f"GENE{index}" for index in range(5)} - {row["symbol"]}


@pytest.mark.slow
def test_figures_are_callable_and_results_show_in_a_notebook(hostile, tmp_path):
    assert {"roc", "confusion", "calibration", "heat-map", "random-sets", "panel-sizes"} < set(hostile.figures)
    assert "stability" in hostile.evaluation.figures
    assert hostile.figures["roc"].render().axes[0].get_ylabel() == "Sensitivity"
    hostile.figures["confusion"].save(tmp_path / "confusion.png")
    assert (tmp_path / "confusion.png").read_bytes().startswith(b"\x89PNG")
    assert all("<table>" in result._repr_html_() for result in (hostile.model, hostile.evaluation))
    herd = gf.analyze("gblup", simulate_genotypes(), "value", repeats=1)
    assert {"observed-predicted", "genome"} <= set(herd.figures)


class Chatty(TransformerMixin, BaseEstimator, gf.Saveable):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X

    def outputs(self, used):
        yield gf.Note("Mind the gap.", warning=True)
        yield gf.Table("signature", "A rival table", pa.table({"used": [int(used.sum())]}))
        yield gf.File("../escape.txt", "A file", "text")
        yield gf.Figure("own", "A plugin's figure", lambda figure: figure.subplots().plot([1, 2]))


def test_a_plugins_outputs_are_shown_and_written_without_displacing_any(genoframe_registry, tmp_path):
    record = gf.Component("preprocessor", "chatty", "Talks", f"{__name__}:Chatty", "Chatty's citation")
    genoframe_registry.register(SimpleNamespace(genoframe_components=gf.hookimpl(lambda: [record])))
    analysis = gf.analyze(gf.Pipeline([Chatty(), gf.create("lda")]), simulate_expression(), "label", folds=0)
    text = report(analysis, tmp_path / "out")
    assert all(part in text for part in ("Mind the gap.", "A rival table", "s figure", "s citation"))
    assert (tmp_path / "out/2-signature.tsv").read_text() == "used\n40\n"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.slow
def test_a_browser_shows_it_with_no_error_and_no_request(hostile, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("Chromium is not on PATH")
    hostile.write(tmp_path)
    address, events = (tmp_path / "report.html").as_uri(), []
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=program) as browser:
        page = browser.new_page(viewport={"width": 390, "height": 800})
        for name in ("console", "pageerror", "requestfailed"):
            page.on(name, lambda event: events.append(str(event)))
        page.on("request", lambda request: request.url.startswith((address, "data:")) or events.append(request.url))
        page.goto(address)
        methods = page.get_by_text("We predicted")
        assert not methods.is_visible()
        page.emulate_media(media="print")
        assert methods.bounding_box()["height"] > 0
        assert page.evaluate("[...document.querySelectorAll('details')].every(one => one.offsetHeight > 50)")
        page.emulate_media(media="screen")
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        assert HOSTILE in page.inner_text("body")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert events == []


def test_noise_genes_beside_a_telling_covariate_are_not_a_finding():
    data = simulate_expression(80, 200, effect=0)
    data = with_columns(data, age=data.samples["value"].to_numpy() + data.samples["age"].to_numpy() / 20)
    analysis = gf.analyze("signature", data, "label", covariates="age", repeats=1, seed=np.int64(3))
    assert analysis.summary()["verdict"]["status"] == "covariates only"
    assert np.median(analysis.evaluation.random_sets) > 0.7


@pytest.mark.parametrize(("effect", "status"), [(0, "covariates only"), (0.5, "signal")])
def test_a_strong_covariate_neither_hides_nor_fakes_a_signal_in_regression(effect, status):
    rng = np.random.default_rng(0)
    X, male = rng.normal(size=(200, 30)), np.arange(200) % 2
    data = with_columns(gf.Dataset(X), weight=8 * male + effect * X[:, 0] + rng.normal(size=200), sex=male)
    summary = gf.analyze("ridge", data, "weight", covariates="sex", repeats=1).summary()
    assert summary["verdict"]["status"] == status
    assert (summary["validation"]["partial_r"][1] > 0) == bool(effect)


def own_section(evaluation):
    return gf.Section("Mine", [gf.Table("mine", "", pa.table({"auc": [evaluation.metrics["auc"]]}))])


def broken(model):
    return gf.Section("Broken", [gf.Figure("broken", "", lambda figure: 1 / 0)])


def test_a_plugins_section_sees_the_validation_and_a_broken_one_loses_nothing(genoframe_registry, tmp_path):
    register(genoframe_registry, "section", "mine", own_section)
    register(genoframe_registry, "section", "broken", broken)
    analysis = gf.analyze("signature", simulate_expression(), "label", repeats=1)
    text = report(analysis, tmp_path)
    assert (tmp_path / "mine.tsv").read_text() == f"auc\n{analysis.evaluation.metrics['auc']}\n"
    assert text.index("<h2>Mine") < text.index("of acme failed (ZeroDivisionError") < text.index("<h2>Methods")
    assert "Mine" not in [section.title for section in analysis.model.sections()]
    assert analysis.model.rule.text[:30] in text


def test_only_a_section_that_requires_the_methods_follows_them_and_sees_a_validation(genoframe_registry, tmp_path):
    calls = []

    def closing(methods, validation=None):
        calls.append(("closing", validation))
        return gf.Section("Closing", [gf.File("methods.txt", "The methods", methods.paragraph)])

    def ordinary(model=None, methods=None, validation=None):
        calls.append(("ordinary", methods, validation))

    register(genoframe_registry, "section", "closing", closing)
    register(genoframe_registry, "section", "ordinary", ordinary)
    data = simulate_expression()
    analysis = gf.analyze("signature", data.take(slice(0, 30)), "label", folds=0)
    check = gf.validate(analysis.model, data.take(slice(30, None)))
    for name, result in {"train": analysis, "validate": check}.items():
        text = report(result, tmp_path / name)
        assert text.index("<h2>Methods") < text.index("<h2>Reporting guidelines") < text.index("<h2>Closing")
        assert (tmp_path / name / "methods.txt").read_text() == result.methods.paragraph
    assert calls == [("ordinary", None, None), ("closing", None), ("closing", check)]
    assert "Closing" not in [section.title for section in analysis.sections()]


@pytest.mark.parametrize(
    ("code", "cause"), [(3, "not a callable"), (lambda validation: None, "must require methods too")]
)
def test_a_section_that_cannot_be_called_is_reported_once(code, cause, genoframe_registry, tmp_path):
    register(genoframe_registry, "section", "faulty", partial(code) if callable(code) else code)
    assert report(gf.analyze("signature", simulate_expression(), "label", folds=0), tmp_path).count(cause) == 1


@pytest.mark.parametrize(
    ("settings", "independence"),
    [({"folds": 0}, "FOR THE AUTHOR"), ({"within": "family", "repeats": 1, "folds": 3}, "Each family was divided")],
)
def test_the_checklist_claims_only_what_the_run_did(settings, independence, tmp_path):
    patients = with_columns(simulate_expression(48), family=np.arange(48) // 12)
    gf.analyze("ridge", patients, "value", **settings).write(tmp_path)
    answers = dict(line.split("\t")[::2] for line in (tmp_path / "dome.tsv").read_text().splitlines())
    assert answers["1.3"].startswith(independence)
    assert ("each training set" in answers["2.5"]) == bool(settings["folds"])
