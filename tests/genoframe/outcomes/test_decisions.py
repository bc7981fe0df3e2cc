"""Each guess about the outcome is reported, and its option reproduces it."""

import numpy as np
import pytest

import genoframe as gf
from genoframe.study.plan import options_of
from genoframe.study.preparation import prepare
from support import followed, with_columns


def decided(data, **keywords):
    study = prepare([gf.recipe("signature")], data, gf.Settings.of(**keywords))
    own = ("outcome", "positive", "event", "horizon", "factors")
    return study, list(options_of(one for one in study.origin.decisions if one.option in own).items())


@pytest.mark.parametrize(
    ("keywords", "options"),
    [
        ({"target": "sick"}, ["outcome", "positive"]),
        ({"target": "kind"}, ["outcome"]),
        ({"target": "size", "covariates": ["herd", "age"]}, ["outcome", "factors"]),
        ({"target": "time", "event": "event"}, ["event", "horizon", "outcome"]),
        ({"target": "time", "event": "end"}, ["event", "horizon", "outcome"]),
    ],
)
def test_the_options_reproduce_the_guesses(keywords, options):
    rng = np.random.default_rng(0)
    data = with_columns(
        followed(60, 1, 0),
        sick=["case", "control"] * 30,
        kind=[1, 2, 3] * 20,
        size=rng.normal(size=60),
        age=rng.uniform(20, 80, 60),
        herd=[*[1, 2, 3, 4, 5, 6] * 9, 1, 2, 3, 4, 5000, 5000],
        end=["Alive", "Dead, of disease"] * 30,
    )
    guessed, made = decided(data, **keywords)
    assert [option for option, _ in made] == options
    stated, left = decided(data, **keywords | dict(made))
    assert left == []
    assert (stated.outcome, stated.roles.covariates) == (guessed.outcome, guessed.roles.covariates)
    np.testing.assert_array_equal(stated.y, guessed.y)


@pytest.mark.parametrize(
    ("labels", "expected"), [((0, 1), ("outcome", "number")), (("no", "yes"), ("positive", "yes"))]
)
def test_repeated_classes_report_the_option_that_reproduces_them(labels, expected):
    data = followed(40, 1, 0)
    sick = [labels[code] for code in np.random.default_rng(0).integers(2, size=120)]
    data = gf.read(data, records={"sample_id": data.sample_ids * 3, "sick": sick})
    guessed, made = decided(data, target="sick")
    assert made == [expected]
    np.testing.assert_array_equal(decided(data, target="sick", **dict(made))[0].y, guessed.y)
