import math
from types import SimpleNamespace

import pytest
import torch

from streamdef.decoding.lattice import transducer_costs
from streamdef.decoding.transducer import MOST_TOKENS_IN_FRAME, search
from streamdef.models.base import Vocabulary
from streamdef.models.tdt import Prediction


def transducer(pieces=(" a", " b", " я", "")):
    """A frame holds the logits of 4 tokens and 5 durations, and the predictor adds to them."""
    table = torch.randn(4, 9, generator=torch.Generator().manual_seed(0))

    def predict(tokens, memory=None):
        output = table[tokens] + (0 if memory is None else 0.5 * memory)
        return Prediction(output, output)

    def joint(frames, outputs):
        return (frames + outputs)[:, :4].log_softmax(1), (frames + outputs)[:, 4:].log_softmax(1)

    return SimpleNamespace(vocabulary=Vocabulary(pieces, 3, list), predict=predict, joint=joint)


def every_path(model, frames, tokens, prediction, frame=0):
    if frame >= len(frames):
        return float(not tokens)
    (chances,), (durations,) = (
        x.exp().tolist() for x in model.joint(frames[frame : frame + 1], prediction.output)
    )
    total = sum(
        chances[3] * durations[d] * every_path(model, frames, tokens, prediction, frame + d)
        for d in range(1, 5)
    )
    if tokens:
        after = model.predict(tokens[:1], prediction.memory)
        total += sum(
            chances[tokens[0]] * durations[d] * every_path(model, frames, tokens[1:], after, frame + d)
            for d in range(5)
        )
    return total


@pytest.mark.parametrize("length", [1, 2, 6])
def test_the_cost_sums_every_path(length):
    model, frames = transducer(), torch.randn(length, 9, generator=torch.Generator().manual_seed(1))
    texts = [[0, 1, 1], [], [2]]
    expected = [-math.log(every_path(model, frames, text, model.predict([3]))) for text in texts]
    assert transducer_costs(model, frames, texts).tolist() == pytest.approx(expected, abs=1e-4)
    frames.requires_grad_()
    assert torch.autograd.grad(transducer_costs(model, frames, texts).sum(), frames)[0].isfinite().all()


def test_a_forbidden_token_gives_way_to_a_letter_and_not_to_the_blank():
    frames = torch.tensor([[0.0, 10, 30, 20, 0, 30, 0, 0, 0]])
    assert [one.piece for one in search(transducer(), frames)] == [" я"]
    assert [one.piece for one in search(transducer(), frames, torch.tensor([True, True, False, False]))] == [
        " b"
    ]


def test_a_reader_that_never_moves_on_is_moved():
    frames = torch.tensor([[30.0, 0, 0, 0, 30, 0, 0, 0, 0]] * 2)
    assert len(search(transducer(), frames)) == 2 * MOST_TOKENS_IN_FRAME
