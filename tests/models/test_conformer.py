import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers

from streamdef.models import int8, loading, weights
from streamdef.models.conformer import Conformer
from streamdef.models.contexts import Cache
from streamdef.models.features import features
from streamdef.models.fused.cache import packed_weights
from streamdef.models.fused.encoder import FusedConformer
from streamdef.models.graphs import GraphedConformer
from streamdef.models.readers import CachedReader
from streamdef.settings import DEFAULT_MODEL
from tests.support import SMALL_VOCABULARY as VOCABULARY

CPU = torch.device("cpu")
needs_int8 = pytest.mark.skipif(not loading.has_int8(), reason="this CPU has no fast int8")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(scope="module")
def small(folded):
    return weights.float_conformer(folded, VOCABULARY, CPU, "float32")


@pytest.fixture(scope="module")
def oracle(sentence):
    where = {"pretrained_model_name_or_path": DEFAULT_MODEL, "revision": weights.REVISION}
    extractor = transformers.AutoFeatureExtractor.from_pretrained(**where)
    inputs = extractor(sentence - sentence.mean(), sampling_rate=16_000, return_tensors="pt")
    network = transformers.ParakeetForCTC.from_pretrained(**where, dtype=torch.float32).eval()
    with torch.no_grad():
        return inputs["input_features"][0], network(**inputs).logits[0].log_softmax(1)


def gradient(model, samples):
    x = torch.from_numpy(samples).requires_grad_()
    return torch.autograd.grad(model.read(x)[:, 3].sum(), x)[0]


def test_features_match_transformers(sentence, oracle):
    ours = features(torch.from_numpy(sentence))
    torch.testing.assert_close(ours, oracle[0][: len(ours)], atol=5e-4, rtol=0)


def test_float32_posteriors_match_transformers(sentence, oracle):
    ours = weights.load_conformer(CPU, "float32").read(torch.from_numpy(sentence))
    torch.testing.assert_close(ours, oracle[1][: len(ours)], atol=0.02, rtol=0)


def test_default_posteriors_are_near_transformers(model, sentence, oracle):
    ours = model.read(torch.from_numpy(sentence)).exp()
    assert (ours - oracle[1][: len(ours)].exp()).abs().sum(1).mean() < 0.06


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
def test_steps_of_fixed_shapes_equal_the_stream(
    folded, sentence, device, lookahead, context, caplog, monkeypatch
):
    monkeypatch.setattr(weights, "Conformer", GraphedConformer)
    graphed = weights.float_conformer(folded, VOCABULARY, torch.device(device), "float32")
    plain = Conformer(graphed._tensors, graphed._linears, VOCABULARY, "float32")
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
    assert graphed._graphs
    assert not caplog.records


def test_such_a_step_reads_no_value_back_as_a_cuda_graph_requires(folded):
    with torch.device("meta") as device:  # its tensors have shapes, and no values
        graphed = weights.float_conformer(folded, VOCABULARY, device, "float16")
        assert graphed.encode(torch.zeros(21, 64).half(), Cache(10)).shape == (21, 33)
    assert list(graphed._graphs) == [(32, 10)]


def test_a_batch_reads_each_utterance_as_it_is_read_alone(small, sentence):
    long = np.tile(sentence, 7)  # together they are longer than one utterance may be
    xs = [torch.from_numpy(audio).requires_grad_() for audio in (long, sentence[:9000], long[5000:200_000])]
    for x, table in zip(xs, small.read_batch(xs), strict=True):
        torch.testing.assert_close(table, small.read(x), atol=1e-3, rtol=0)
        slopes = torch.autograd.grad(table[:, 3].sum(), xs, retain_graph=True)
        assert [bool(slope.any()) for slope in slopes] == [other is x for other in xs]


@needs_int8
@pytest.mark.parametrize("kernel", int8.KERNELS)
def test_int8_follows_float32_both_ways(small, folded, sentence, kernel, tmp_path):
    quantised = FusedConformer(packed_weights(tmp_path / "small", folded), VOCABULARY, kernel)
    x = torch.from_numpy(sentence)
    assert int8.is_exact(kernel)
    assert (quantised.read(x) - small.read(x)).abs().mean() < 0.05
    assert F.cosine_similarity(gradient(quantised, sentence), gradient(small, sentence), dim=0) > 0.95


def test_a_saturating_kernel_is_refused():
    assert not int8.is_exact(lambda weight, scale: lambda x: (x @ weight.float().T).clamp(-32_768, 32_767))


@pytest.mark.parametrize("length", [0, 1, 319, 1280])
def test_tiny_silence_reads_finitely(small, length):
    assert np.isfinite(small.read(torch.zeros(length)).numpy()).all()


@needs_cuda
def test_half_precision_on_cuda_follows_the_cpu(small, folded, sentence):
    half = weights.float_conformer(folded, VOCABULARY, torch.device("cuda"), "float16")
    x, ends = torch.from_numpy(sentence), [20_000, 40_000, len(sentence)]
    torch.testing.assert_close(half.read(x).cpu(), small.read(x), atol=0.1, rtol=0)
    reader = CachedReader(half, 4, 20)
    streamed = [reader.advance(x[:end]) for end in ends][-1]
    torch.testing.assert_close(CachedReader(half, 4, 20).unrolled(x, ends), streamed, atol=0.1, rtol=0)
    assert F.cosine_similarity(gradient(half, sentence), gradient(small, sentence), dim=0) > 0.95
