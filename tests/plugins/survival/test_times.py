import numpy as np
import pytest

import genoframe as gf
from support import followed, with_columns

SPLIT = {"target": "days_to_last_follow_up", "event": "event", "event_time": "days_to_death"}


def in_two_columns(seed, share_followed=0.1):
    """As TCGA has them. Some of the dead have a last follow-up too, which is before their death."""
    data = followed(120, 1, seed)
    times, is_dead = data.column("time").to_numpy(), np.array(data.column("event")) == 1
    last = np.where(np.random.default_rng(0).random(120) < share_followed, times / 2, np.nan)
    return with_columns(
        data, days_to_death=np.where(is_dead, times, np.nan), days_to_last_follow_up=np.where(is_dead, last, times)
    )


@pytest.mark.parametrize("share_followed", [0, 0.6, 1])
@pytest.mark.parametrize("target", ["days_to_last_follow_up", "days_to_death"])
def test_one_of_the_two_columns_is_refused(target, share_followed):
    with pytest.raises(gf.GenoframeError, match=r"--event-time.*days_to_death"):
        gf.train("signature", in_two_columns(0, share_followed), target, event="event")


def test_two_columns_give_what_one_does():
    data, new = in_two_columns(0), in_two_columns(1)
    joined, whole = gf.train("signature", data, **SPLIT), gf.train("signature", data, "time", event="event")
    assert joined.predict(new) == whole.predict(new)
    expected = whole.score(new).metrics
    assert joined.score(new).metrics == expected
    assert whole.score(new, "days_to_last_follow_up", event_time="days_to_death").metrics == expected
    assert joined.score(followed(120, 1, 1), "time", event_time="time").metrics == expected
    with pytest.raises(gf.GenoframeError, match="would bias"):
        gf.validate(whole, new, "days_to_last_follow_up")


def test_times_that_are_missing_at_random_are_left_out():
    data = followed(120, 1, 0)
    data = with_columns(data, time=np.where(np.arange(120) % 4, data.column("time"), np.nan))
    assert gf.train("signature", data, "time", event="event").provenance["n_samples"] == 90


@pytest.mark.parametrize("name", ["CNSR", "alive"])
def test_no_value_is_suggested_for_the_event(name):
    data = followed(60, 1, 0)
    with pytest.raises(gf.GenoframeError, match=f"--event {name}=VALUE"):
        gf.train("signature", with_columns(data, **{name: 1 - np.array(data.column("event"))}), "time", event=name)


def test_a_named_value_is_the_event_whatever_training_called_it():
    data, new = followed(90, 1, 0), followed(90, 1, 1)
    model = gf.train(
        "signature", with_columns(data, alive=np.array(data.column("event")) == 0), "time", event="alive=False"
    )
    assert model.score(new, event="event=1").metrics["c_index"] > 0.6
