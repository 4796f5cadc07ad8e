"""Our int8 path beside the same weights in transformers, in float32."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import torch
import torch.nn.functional as F
import transformers
import typer

from streamdef.audio import SAMPLE_RATE, to_samples
from streamdef.audio.files import read_audio
from streamdef.cli.listen import SAMPLE
from streamdef.lab.attacks.craft import AttackRun
from streamdef.lab.attacks.job import Job
from streamdef.lab.attacks.objective import losses_and_gradients
from streamdef.lab.attacks.options import Attack, Attacker
from streamdef.lab.attacks.perturbation import Room
from streamdef.lab.evaluation.benign import describe_machine
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.wer import count_errors, interval, pooled
from streamdef.models.ctc import PARAKEET_CTC
from streamdef.models.features import features
from streamdef.models.loading import load_model
from streamdef.options import Options
from streamdef.settings import DEFAULT_MODEL, Device

TARGET = "unlock the front door"

app = typer.Typer()


def load_network() -> Any:
    network = transformers.ParakeetForCTC.from_pretrained(
        DEFAULT_MODEL, revision=PARAKEET_CTC.revision, dtype=torch.float32
    )
    return network.eval().requires_grad_(False)


@app.command()
def wer(corpora: list[Path]) -> None:
    """The WER of transformers, to set beside `streamdef bench --defense off`."""
    network, counts = load_network(), []
    processor = transformers.AutoProcessor.from_pretrained(DEFAULT_MODEL, revision=PARAKEET_CTC.revision)
    for clip in (clip for corpus in corpora for clip in read_corpus(corpus)):
        inputs = processor(clip.read(), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        counts.append(count_errors(clip.text or "", processor.batch_decode(network.generate(**inputs))[0]))
    row = {"corpora": [corpus.name for corpus in corpora], "utterances": len(counts)}
    print(json.dumps(row | {"wer": round(pooled(counts), 2), "wer_interval": interval(counts)}))


@app.command()
def step(seconds: float = 3.0, rounds: int = 12) -> None:
    """Seconds for one attack step. The contenders take turns, so a slow spell hits them alike."""
    options = Options(device=Device.CPU)
    model, network = load_model(options), load_network()
    clean = torch.from_numpy(read_audio(SAMPLE)[: to_samples(seconds)])
    tokens = torch.tensor([model.vocabulary.encode(TARGET)])

    def theirs(_: int) -> object:
        # The front end of transformers gives no gradient, so it borrows ours.
        x = clean.clone().requires_grad_()
        log_probs = (
            network(input_features=features(x, PARAKEET_CTC.dimensions.mels)[None])
            .logits.log_softmax(2)
            .transpose(0, 1)
        )
        frames, length = torch.tensor([[len(log_probs)], [tokens.shape[1]]])
        loss = F.ctc_loss(log_probs, tokens, frames, length, model.vocabulary.blank)
        return torch.autograd.grad(loss, x)

    def ours(attacker: Attacker) -> Callable[[int], object]:
        job = Job(clean.numpy(), "unused", (TARGET,), Attack(attacker=attacker), options, Room())
        run = AttackRun(job, on_step=None, checkpoint=None)
        return lambda _: run.step(losses_and_gradients([run.query()])[0])

    steps = {
        "transformers": theirs,
        "oblivious": ours(Attacker.OBLIVIOUS),
        "adaptive": ours(Attacker.ADAPTIVE),
    }
    times_s: dict[str, list[float]] = {name: [] for name in steps}
    for n in range(rounds + 1):
        for name, take in steps.items():
            began = time.perf_counter()
            take(n)
            times_s[name].append(time.perf_counter() - began)
    medians_s = {name: round(median(spent_s[1:]), 3) for name, spent_s in times_s.items()}
    print(
        json.dumps({"machine": describe_machine(), "seconds": seconds, "rounds": rounds, "step_s": medians_s})
    )


if __name__ == "__main__":
    app()
