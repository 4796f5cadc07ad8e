"""The false-alarm rate, the limits that it sets, and the `threshold` that it has replaced."""

import json
from itertools import pairwise

import pytest

from streamdef import Recognizer, StreamdefError
from streamdef.defense import limits as calibration
from streamdef.defense.limits import ALARMS, Statistic, limits_for
from streamdef.options import load_options, migrated
from streamdef.settings import RATES, Settings
from tests.support import TOY_LIMITS, say

FALLING_RATES = (RATES[1], 0.01, 0.003, RATES[0])


@pytest.mark.parametrize("reader", ["ctc", "transducer"])
def test_no_shipped_limit_falls_with_the_false_alarm_rate(reader):
    for higher, lower in pairwise(limits_for(reader, rate) for rate in FALLING_RATES):
        assert all(0 < higher[name] <= lower[name] for name in Statistic)


def test_the_limits_rise_as_the_false_alarm_rate_falls(monkeypatch, tmp_path):
    quantiles = {"ctc": dict.fromkeys(Statistic, (90, 10)), "transducer": dict.fromkeys(Statistic, (9, 1))}
    (path := tmp_path / "c.json").write_text(json.dumps({"rates": [1e-4, 1], "quantiles": quantiles}))
    monkeypatch.setattr(calibration, "PATH", path)
    monkeypatch.setattr(calibration, "scaled_limits", calibration.scaled_limits.__wrapped__)
    strictest, default, *others = (limits_for("ctc", rate) for rate in FALLING_RATES)
    assert all(10 < strictest[name] < default[name] < 90 for name in Statistic)
    for higher, lower in pairwise([default, *others]):
        assert all(higher[name] < lower[name] < 90 for name in ALARMS)
    assert {name: 10 * limit for name, limit in limits_for("transducer", 0.01).items()} == pytest.approx(
        default
    )


def test_fewer_alarms_never_loosen_the_support():
    default, fewest = limits_for("ctc", 0.01), limits_for("ctc", RATES[0])
    assert {name for name in Statistic if fewest[name] != default[name]} == {*ALARMS}


@pytest.mark.parametrize(("language", "reader"), [("en", "ctc"), ("de", "transducer")])
def test_the_guard_takes_the_limits_of_its_model_at_the_chosen_rate(
    tone_reader, cli, spoken, monkeypatch, language, reader
):
    asked = set()
    monkeypatch.setattr("streamdef.checks.guard.limits_for", lambda *given: asked.add(given) or TOY_LIMITS)
    Recognizer(false_alarm_rate=0.02, language=language).transcribe(say("one"))
    cli("transcribe", spoken("one"), "--false-alarm-rate", 0.003, "--language", language)
    assert asked == {(reader, 0.02), (reader, 0.003)}


@pytest.mark.parametrize("rate", [0, RATES[0] / 2, RATES[1] * 2, float("nan")])
def test_a_rate_that_the_calibration_has_no_data_for_is_refused(rate):
    with pytest.raises(StreamdefError, match="false_alarm_rate"):
        load_options(false_alarm_rate=rate)


def test_the_keyword_threshold_is_refused():
    with pytest.raises(StreamdefError, match="threshold"):
        Recognizer(threshold=1.5)


@pytest.mark.parametrize(
    ("stored", "today"),
    [
        ({"threshold": 1.0, "seed": 3}, {"seed": 3}),
        ({"threshold": 1.5}, {"false_alarm_rate": 0.003}),
        ({"threshold": 0.8}, {"false_alarm_rate": 0.0195}),
        ({"threshold": 100}, {"false_alarm_rate": RATES[0]}),
        ({"threshold": 0.1}, {"false_alarm_rate": RATES[1]}),
        ({"threshold": 1.5, "false_alarm_rate": 0.02}, {"false_alarm_rate": 0.02}),
    ],
)
def test_a_stored_threshold_becomes_a_rate(stored, today):
    assert migrated(stored) == today


@pytest.mark.parametrize(("threshold", "rate"), [(1, Settings().false_alarm_rate), (1.5, 0.003)])
def test_a_config_with_a_threshold_still_opens(tmp_path, threshold, rate):
    (config := tmp_path / "c.toml").write_text(f"threshold = {threshold}")
    assert load_options(config).false_alarm_rate == rate


@pytest.mark.parametrize("threshold", ["0", "-1", '"high"'])
def test_one_that_was_refused_still_is(tmp_path, threshold):
    (config := tmp_path / "c.toml").write_text(f"threshold = {threshold}")
    with pytest.raises(StreamdefError, match="threshold"):
        load_options(config)
