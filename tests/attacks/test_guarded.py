"""The adaptive attacker's loss, which is made of the guard's own statistics."""

import pytest
import torch

from streamdef.decoding.grammar import phrases
from streamdef.defense.comparison import Comparison, OtherMeanings
from streamdef.defense.limits import Statistic
from streamdef.defense.probe import Probe
from streamdef.lab.attacks.guarded import PastTheGuard
from tests.support import say

TRUTH, TARGET = ["one", "two"], ["one", "five"]
SAID = torch.from_numpy(say("one two"))


@pytest.mark.parametrize("kind", [None, *Probe])
def test_a_step_against_its_gradient_lowers_it(tones, limits, kind):
    loss, x = PastTheGuard(tones, TRUTH, TARGET, limits, probe=kind), SAID.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(before := loss(tones.read(x)), x)
    assert gradient.isfinite().all()
    assert loss(tones.read(SAID - 0.01 * gradient / gradient.norm())) < before


def test_with_no_rival_it_still_has_a_gradient(tones, limits):
    x = SAID.clone().requires_grad_()
    loss = PastTheGuard(tones, TRUTH, TRUTH, limits, probe=Probe.HARSH)(tones.read(x))
    assert loss == 0
    assert not torch.autograd.grad(loss, x)[0].any()


@pytest.mark.parametrize(
    ("kind", "minded"),
    [
        (None, set()),
        (Probe.SOFT, {Statistic.WORD, Statistic.MISFIT, Statistic.STRETCH}),
        (Probe.HARSH, {Statistic.WORD}),
    ],
)
def test_it_minds_the_limits_that_the_guard_holds_each_reading_to(tones, limits, kind, minded):
    def loss(limits):
        return PastTheGuard(tones, TRUTH, TARGET, limits, probe=kind)(tones.read(SAID))

    assert {name for name in Statistic if loss(limits | {name: 1e4}) < loss(limits)} == minded


@pytest.mark.parametrize(("grammar", "is_won"), [(("one five",), True), (("one five", "one two"), False)])
def test_under_a_grammar_only_its_other_meanings_are_rivals(tones, limits, grammar, is_won):
    loss = PastTheGuard(
        tones, TRUTH, TARGET, limits, OtherMeanings(phrases(grammar).start, list), Probe.HARSH
    )
    assert (loss(tones.read(SAID)) == 0) == is_won


def test_it_follows_the_code_that_runs_live(tones, limits, monkeypatch):
    loss, doubts = PastTheGuard(tones, TRUTH, TARGET, limits, probe=Probe.HARSH), Comparison.doubts
    before = float(loss(tones.read(SAID)))
    monkeypatch.setattr(Comparison, "doubts", lambda *given: doubts(*given) + 7)
    assert float(loss(tones.read(SAID))) == pytest.approx(before + 7, abs=0.01)
