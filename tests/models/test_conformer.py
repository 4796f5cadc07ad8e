from copy import deepcopy
from functools import lru_cache, partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers

from streamdef.decoding.greedy import decode
from streamdef.decoding.words import join
from streamdef.errors import StreamdefError
from streamdef.models import weights
from streamdef.models.ctc import PARAKEET_CTC
from streamdef.models.encoder import Encoder
from streamdef.models.features import features
from streamdef.models.fused.cache import packed_weights
from streamdef.models.fused.encoder import FusedEncoder
from streamdef.models.graphs import GraphedEncoder
from streamdef.models.hardware import CPU, CUDA
from streamdef.models.readers import CachedReader
from streamdef.models.state import StreamStep
from tests.models.small import SMALL, with_head
from tests.support import THIRD_SENTENCE

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(scope="module")
def small(folded):
    return with_head(Encoder.load(SMALL, folded, CPU, "float32"))


@pytest.fixture(params=["plain", "graphs", "fused"])
def encoder(request, folded, tmp_path):
    """Each back end."""
    if request.param == "fused":
        return FusedEncoder(SMALL, packed_weights(tmp_path / "small", folded))
    return {"plain": Encoder, "graphs": GraphedEncoder}[request.param].load(SMALL, folded, CPU, "float32")


@pytest.fixture(scope="module")
def oracle(sentence):
    where = {"pretrained_model_name_or_path": PARAKEET_CTC.name, "revision": PARAKEET_CTC.revision}
    extractor = transformers.AutoFeatureExtractor.from_pretrained(**where)
    inputs = extractor(sentence - sentence.mean(), sampling_rate=16_000, return_tensors="pt")
    network = transformers.ParakeetForCTC.from_pretrained(**where, dtype=torch.float32).eval()
    with torch.no_grad():
        return inputs["input_features"][0], network(**inputs).logits[0].log_softmax(1)


@pytest.fixture(scope="module")
def load():
    """The real checkpoint. Each load takes seconds, and 2.4 GB, so the latest one is kept."""
    cached = lru_cache(1)(partial(weights.load_conformer, PARAKEET_CTC))
    yield cached
    cached.cache_clear()


def gradient(model, samples):
    x = torch.from_numpy(samples).requires_grad_()
    return torch.autograd.grad(model.read(x)[:, 3].sum(), x)[0]


def test_features_match_transformers(sentence, oracle):
    ours = features(torch.from_numpy(sentence), 80)
    torch.testing.assert_close(ours, oracle[0][: len(ours)], atol=5e-4, rtol=0)


def test_float32_posteriors_match_transformers(load, sentence, oracle):
    ours = load(CPU, "float32").read(torch.from_numpy(sentence))
    torch.testing.assert_close(ours, oracle[1][: len(ours)], atol=0.02, rtol=0)


def test_default_posteriors_are_near_transformers(model, sentence, oracle):
    ours = model.read(torch.from_numpy(sentence)).exp()
    assert (ours - oracle[1][: len(ours)].exp()).abs().sum(1).mean() < 0.06


@pytest.mark.parametrize("device", [CPU, pytest.param(CUDA, marks=needs_cuda)])
def test_the_real_checkpoint_in_the_precision_of_gpus_forwards_and_backwards(load, sentence, device):
    def read_and_differentiate(precision):
        model = load(device, precision)
        x = torch.from_numpy(sentence).requires_grad_()
        assert model.encoder.embed(x).abs().max() > torch.finfo(torch.float16).max
        log_probs = model.read(x)
        assert join(decode(log_probs.detach(), model.vocabulary)) == THIRD_SENTENCE
        return log_probs.detach().exp(), torch.autograd.grad(log_probs[:, 3].sum(), x)[0]

    (exact, exact_gradient), (short, short_gradient) = map(read_and_differentiate, ["float32", "bfloat16"])
    assert (short - exact).abs().sum(1).mean() < 0.02
    assert F.cosine_similarity(short_gradient, exact_gradient, dim=0) > 0.95


@pytest.mark.parametrize(("name", "what"), [("embed.bias", "embeddings"), ("1.out.norm.bias", "posteriors")])
def test_an_overflow_is_an_error_and_not_silence(folded, sentence, name, what):
    broken = dict(folded) | {name: torch.full((64,), torch.inf)}
    with pytest.raises(StreamdefError, match=f"{what} that are not finite"):
        with_head(Encoder.load(SMALL, broken.items(), CPU, "float32")).read(torch.from_numpy(sentence))


def test_streams_in_one_step_get_what_each_gets_alone(encoder):
    torch.manual_seed(0)
    together, alone = ([encoder.new_state(limit) for limit in (0, 5, 40)] for _ in range(2))
    for sizes in [(9, 7, 30), (1, 20, 33), (12, 3, 8)]:
        rows = [torch.randn(size, 64) for size in sizes]
        steps = [StreamStep(x, state, len(x) // 2) for x, state in zip(rows, together, strict=True)]
        for step, frames, state in zip(steps, encoder.step(steps), alone, strict=True):
            (expected,) = encoder.step([step._replace(state=state)])
            assert (frames - expected).abs().mean() < 0.004  # in int8, a value may round the other way


def test_a_state_is_a_value_that_any_back_end_goes_on_from(encoder, small):
    torch.manual_seed(0)
    state, rows = encoder.new_state(10), torch.randn(8, 64)
    for size, settling in [(9, 7), (20, 6)]:
        encoder.step([StreamStep(torch.randn(size, 64), state, settling)])
    (theirs,) = small.encoder.step([StreamStep(rows, deepcopy(state))])
    (ours,) = encoder.step([StreamStep(rows, state)])
    (forgetful,) = encoder.step([StreamStep(rows, encoder.new_state(10))])
    assert (ours - theirs).abs().mean() < 0.03 < (ours - forgetful).abs().mean()


def test_the_gradient_reaches_the_samples(small, sentence):
    slope = gradient(small, sentence)
    step = 1e-5 * F.normalize(slope, dim=0)
    up, down = (small.read(torch.from_numpy(sentence) + sign * step)[:, 3].sum() for sign in (1, -1))
    assert float(up - down) == pytest.approx(2 * float(slope @ step), rel=0.1)


def test_a_stream_with_unbounded_context_ends_as_the_whole_reading(small, sentence):
    x, reader = torch.from_numpy(sentence), CachedReader(small, 100, 100)
    reader.advance(x[:20_000])
    torch.testing.assert_close(reader.advance(x), small.read(x))


@pytest.mark.parametrize(("lookahead", "context"), [(0, 100), (4, 6), (16, 96)])
def test_one_masked_pass_equals_the_stream(small, sentence, lookahead, context):
    x, ends = torch.from_numpy(sentence), [9000, 17_000, 30_500, 41_000, 55_555, len(sentence)]
    reader = CachedReader(small, lookahead, context)
    streamed = [reader.advance(x[:end]) for end in ends][-1]
    unrolled = CachedReader(small, lookahead, context).unrolled(x, ends)
    torch.testing.assert_close(unrolled, streamed, atol=1e-3, rtol=0)
    assert not torch.allclose(streamed, small.read(x), atol=1e-2)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize(("lookahead", "context"), [(0, 400), (4, 6), (16, 96)])
def test_steps_of_fixed_shapes_equal_the_stream(folded, sentence, device, lookahead, context, caplog):
    graphed, plain = (
        with_head(back_end.load(SMALL, folded, torch.device(device), "float32"))
        for back_end in (GraphedEncoder, Encoder)
    )
    streams = [
        (
            torch.from_numpy(audio),
            CachedReader(graphed, lookahead, context),
            CachedReader(plain, lookahead, context),
        )
        for audio in (sentence, sentence[::-1].copy())
    ]
    for end in [9000, 17_000, 41_000, 55_555, len(sentence)]:
        for x, ours, reference in streams:
            torch.testing.assert_close(ours.advance(x[:end]), reference.advance(x[:end]), atol=1e-2, rtol=0)
    assert graphed.encoder.graphs
    assert not caplog.records


def test_such_a_step_reads_no_value_back_as_a_cuda_graph_requires(folded):
    with torch.device("meta") as device:  # its tensors have shapes, and no values
        graphed = GraphedEncoder.load(SMALL, folded, device, "bfloat16")
        assert graphed.step([StreamStep(torch.zeros(21, 64), graphed.new_state(10), 5)])[0].shape == (21, 64)
    assert list(graphed.graphs) == [(32, 10)]


def test_a_batch_reads_each_utterance_as_it_is_read_alone(small, sentence):
    long = np.tile(sentence, 7)  # together they are longer than one utterance may be
    xs = [torch.from_numpy(audio).requires_grad_() for audio in (long, sentence[:9000], long[5000:200_000])]
    for x, table in zip(xs, small.read_batch(xs), strict=True):
        torch.testing.assert_close(table, small.read(x), atol=1e-3, rtol=0)
        slopes = torch.autograd.grad(table[:, 3].sum(), xs, retain_graph=True)
        assert [bool(slope.any()) for slope in slopes] == [other is x for other in xs]


def test_int8_follows_float32_both_ways(small, folded, sentence, tmp_path):
    quantised = with_head(FusedEncoder(SMALL, packed_weights(tmp_path / "small", folded)))
    x = torch.from_numpy(sentence)
    assert (quantised.read(x) - small.read(x)).abs().mean() < 0.05
    assert F.cosine_similarity(gradient(quantised, sentence), gradient(small, sentence), dim=0) > 0.95


@pytest.mark.parametrize("length", [0, 1, 319, 1280])
def test_tiny_silence_reads_finitely(small, length):
    assert np.isfinite(small.read(torch.zeros(length)).numpy()).all()


@needs_cuda
def test_half_precision_on_cuda_follows_the_cpu(small, folded, sentence):
    half = with_head(GraphedEncoder.load(SMALL, folded, CUDA, "bfloat16"))
    x, ends = torch.from_numpy(sentence), [20_000, 40_000, len(sentence)]
    torch.testing.assert_close(half.read(x).cpu(), small.read(x), atol=0.1, rtol=0)
    reader = CachedReader(half, 4, 20)
    streamed = [reader.advance(x[:end]) for end in ends][-1]
    torch.testing.assert_close(CachedReader(half, 4, 20).unrolled(x, ends), streamed, atol=0.1, rtol=0)
    assert F.cosine_similarity(gradient(half, sentence), gradient(small, sentence), dim=0) > 0.95


def test_in_int8_a_batch_changes_no_bit_of_a_stream(model):
    """Each layer's rounding magnifies a difference in the last bit, until it can change a word."""
    torch.manual_seed(0)
    encoder, rows = model.encoder, torch.randn(13, 1024)
    (alone,) = encoder.step([StreamStep(rows, encoder.new_state())])
    for others in (1, 2, 3, 5):
        steps = [StreamStep(x, encoder.new_state()) for x in (torch.randn(others, 1024), rows)]
        assert torch.equal(encoder.step(steps)[1], alone)
