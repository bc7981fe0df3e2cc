import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

import genoframe as gf
from genoframe_plugins.nimbus.command import nimbus
from genoframe_plugins.nimbus.number_formats import number_text, share_text
from reference.nimbus import leaf

TESTING = "testing_file_predictions.txt"
TRAINING = "training_file_predictions.txt"
BOTH_FILES = "training: training.data, testing: testing.data"
RELOAD = "testing: testing.data, forest: stored.yml"
LABELS = ["no", "1", "it's"]
CLASSES = ', classes: [no, 1, "it\'s"]'
RNG = np.random.default_rng(0)
X = RNG.binomial(2, np.linspace(0.05, 0.95, 20), (160, 20))
Y = X[:, 9] + RNG.normal(0, 0.4, 160)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_training(Y)
    write_rows("testing.data", [[row, *X[row]] for row in range(100, 160)])
    configure()


def write_rows(name, rows):
    Path(name).write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


def write_training(y, ids=range(100)):
    write_rows("training.data", [[y[row], sample_id, *X[row]] for row, sample_id in enumerate(ids)])


def configure(inputs=BOTH_FILES, forest="forest_size: 40"):
    Path("config.yml").write_text(f"input: {{{inputs}}}\nforest: {{{forest}}}\n")


def fields(path):
    return [line.split() for line in Path(path).read_text().splitlines()]


def numbers(path):
    return np.array([float(line[-1]) for line in fields(path)])


def snapshot():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def refused(message):
    before = snapshot()
    with pytest.raises(gf.GenoframeError, match=message):
        nimbus()
    assert snapshot() == before


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("generation", [".", "legacy-2.2.1"])
def test_stored_forests_predict_as_nimbus_did(shared_data, task, generation):
    source = shared_data / "nimbus" / task / generation / "reload"
    nimbus(source / "config.yml")
    if task == "classification":
        assert Path(TESTING).read_text() == (source / TESTING).read_text()
    else:
        assert [line[0] for line in fields(TESTING)] == [line[0] for line in fields(source / TESTING)]
        assert np.abs(numbers(TESTING) - numbers(source / TESTING)).max() < 1.1e-5


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_outputs_have_the_layouts_of_nimbus(shared_data, task):
    def layout(path):
        return re.sub(r"-?\d+\.\d{1,5}(e-05)?\b|(?<= )[01]$", "N", path.read_text(), flags=re.MULTILINE)

    source = shared_data / "nimbus" / task
    nimbus(source / "config.yml")
    for name in (TESTING, TRAINING, "snp_importances.txt", "generalization_errors.txt"):
        assert layout(Path(name)) == layout(source / name)


def parse_with_ruby(path):
    if not shutil.which("ruby"):
        pytest.skip("ruby is not installed")
    script = "puts JSON.generate(YAML.load_file(ARGV[0]))"
    return json.loads(subprocess.check_output(["ruby", "-ryaml", "-rjson", "-e", script, path]))


@pytest.mark.parametrize("parse", [parse_with_ruby, lambda path: yaml.safe_load(Path(path).read_text())])
@pytest.mark.parametrize("scale", [1, 1e-7, 1e20, None])
def test_other_readers_predict_the_same_from_the_written_forest(parse, scale):
    write_training(Y * scale if scale else [LABELS[call] for call in X[:, 9]])
    configure(BOTH_FILES + ("" if scale else CLASSES), "forest_size: 8, SNP_sample_size_mtry: 6")
    nimbus()
    trees = parse("random_forest.yml")
    leaves = [[leaf(tree, genotypes) for tree in trees] for genotypes in X[100:]]
    if scale:
        assert {type(value) for row in leaves for value in row} == {float}
        assert np.allclose(numbers(TESTING), np.mean(leaves, axis=1), rtol=0, atol=2e-5 * scale)
        assert np.corrcoef(numbers(TESTING), Y[100:])[0, 1] > 0.6
    else:
        shares = [" , ".join(f"'{label}': {row.count(label) / 8}" for label in LABELS) for row in leaves]
        assert Path(TESTING).read_text().splitlines() == [f"{100 + i} {text}" for i, text in enumerate(shares)]
    first = Path(TESTING).read_text()
    configure("testing: testing.data" + ("" if scale else CLASSES))
    nimbus(out=Path("again"))
    assert Path("again", TESTING).read_text() == first


def test_training_predictions_are_out_of_bag(capsys):
    noise = np.random.default_rng(1).normal(size=100)
    write_training(noise)
    nimbus()
    assert np.corrcoef(numbers(TRAINING), noise)[0, 1] < 0.3
    printed = float(re.search(r"of the forest: (.*)", capsys.readouterr().out)[1])
    assert printed == pytest.approx(np.mean((numbers(TRAINING) - noise) ** 2), abs=1e-4)


def test_every_id_is_kept_as_written_and_in_order(capsys):
    ids = ["7", "007", "10", "9" * 30, "cow1", "cow2"]
    write_training(Y, ids[::-1])
    configure(forest="forest_size: 1")
    nimbus()
    assert [line[0] for line in fields(TRAINING)] == ["007", "7", *ids[2:]]
    assert np.isnan(numbers(TRAINING)).any()
    assert "Raise forest.forest_size" in capsys.readouterr().err


def test_only_the_seed_changes_the_forest():
    nimbus(jobs=1)
    first = Path("random_forest.yml").read_text()
    write_rows("training.data", fields("training.data")[::-1])
    nimbus(jobs=2)
    assert Path("random_forest.yml").read_text() == first
    nimbus(seed=1)
    assert Path("random_forest.yml").read_text() != first


@pytest.mark.parametrize("config", [None, ""])
def test_it_runs_without_a_configuration(config):
    Path("config.yml").unlink() if config is None else Path("config.yml").write_text(config)
    nimbus()
    assert len(fields("generalization_errors.txt")) == 300
    assert numbers("snp_importances.txt").argmax() == 9


def test_ignored_keys_are_noted(capsys):
    configure(forest="forest_size: 5, forest_sise: 9")
    nimbus()
    assert "Did you mean 'forest_size'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "column", "value", "message"),
    [
        *(("training.data", 5, bad, r"training.data, line 3, column 6 \(SNP 4\)") for bad in ("NA", "1.9", "-1", "3")),
        ("testing.data", 5, "9", r"testing.data, line 3, column 6 \(SNP 5\)"),
        ("training.data", 5, "", "line 3 has 21 fields"),
        ("training.data", 1, "0", "line 3 repeats the id '0' of line 1"),
        ("training.data", 0, "NA", "line 3, column 1: the phenotype 'NA'"),
        ("training.data", 0, "-9", "line 3, column 1: the phenotype -9"),
    ],
)
def test_a_bad_field_is_placed(name, column, value, message):
    rows = fields(name)
    rows[2][column] = value
    write_rows(name, rows)
    refused(message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("forest: {forest_size: 0}", "forest_size is '0'"),
        ("forest: {SNP_sample_size_mtry: 21}", "there are 20 SNPs"),
        ("forest: {SNP_total_count: 19}", "as forest.SNP_total_count has it"),
        ("forest: {var_importances: maybe}", "yes or no"),
        ("input: {classes: [a, b]}", "not in input.classes"),
        ("input: {classes: [a, a]}", "repeats a"),
        ("input: {training: absent.data}", "Cannot read absent.data"),
        ("input: {testing: testing.data}", "no forest"),
        ("input: [a]", "key: value"),
        ("input: {a", "not valid YAML"),
        ("a: &a [1]\nb: [*a, *a]", "line 2: An alias"),
        pytest.param("[" * 5000, "nest", id="deep"),
        pytest.param("#" * 1_000_001, "longer than", id="long"),
    ],
)
def test_a_bad_configuration_is_explained(text, message):
    Path("config.yml").write_text(text)
    refused(message)


@pytest.mark.parametrize(
    ("text", "classes", "message"),
    [
        ("", "", "not a list of trees"),
        ("[]", "", "no tree"),
        ("- 1: [0.5, zero]", "", "three items"),
        ("- {1: [0.5, zero, 1.0], 2: []}", "", "three items"),
        ("- 0: [0.5, zero, 1.0]", "", "line 1: This is neither"),
        ("- 21: [0.5, zero, 1.0]", "", "reads SNP 21"),
        ("- 1: ['0', zero, '1']", "", "List them as input.classes"),
        ("- 1: ['0', zero, '1']", ", classes: [a, b]", "input.classes lacks"),
        ("- 1: [0.5, zero, 1.0]", ", classes: [0, 1]", "numbers, not classes"),
        ("- &a {1: [*a, zero, 1.0]}", "", "alias"),
        pytest.param("- " + "{1: [" * 3000, "", "nest", id="deep"),
    ],
)
def test_a_bad_forest_is_explained(text, classes, message):
    Path("stored.yml").write_text(text)
    configure(RELOAD + classes)
    refused(message)


def test_an_old_forest_may_have_a_class_named_zero():
    Path("stored.yml").write_text("- 1: [a, zero, a]\n- 1: [&label a, *label, a]\n- zero\n")
    write_rows("testing.data", [["x", 1]])
    configure(RELOAD + ", classes: [a, zero]")
    nimbus()
    assert Path(TESTING).read_text() == "x 'a': 0.333 , 'zero': 0.667\n"


def test_a_forest_named_as_input_is_never_overwritten():
    configure(BOTH_FILES + ", forest: random_forest.yml")
    nimbus()
    refused("would overwrite")


def test_a_second_forest_moves_the_first_ones_files_aside():
    nimbus()
    first = {
        path.name: content for path, content in snapshot().items() if path.suffix == ".txt" or "forest" in path.name
    }
    nimbus()
    assert not Path("earlier-1").exists()
    configure(forest="forest_size: 5, var_importances: no")
    nimbus()
    assert {path.name: path.read_bytes() for path in Path("earlier-1").iterdir()} == first
    assert not Path("snp_importances.txt").exists()


@pytest.mark.parametrize(("columns", "message"), [(2 - X, "allele frequencies"), (np.c_[X, X], "was grown on 20")])
def test_other_snps_than_in_training_are_refused(columns, message):
    nimbus()
    write_rows("testing.data", [[row, *columns[row]] for row in range(100, 160)])
    configure("testing: testing.data")
    refused(message)


def test_numbers_are_printed_as_ruby_does():
    assert [number_text(x, 5) for x in (1, 8e-5, -1e-9, -1.517, 1e16)] == ["1.0", "8.0e-05", "0.0", "-1.517", "1.0e+16"]
    assert share_text(1, 16) == "0.063"


@pytest.mark.slow
def test_the_command_line():
    command = [sys.executable, "-m", "genoframe", "nimbus"]
    assert "Out-of-bag" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    failed = subprocess.run([*command, "absent.yml"], capture_output=True, text=True)
    assert failed.returncode == 2
    assert "Traceback" not in failed.stderr
