"""The engine: it loads the model that the settings name, once, for any number of threads."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable
from typing import cast
from weakref import WeakValueDictionary

import torch

from streamdef.audio import SAMPLE_RATE
from streamdef.errors import StreamdefError, first_line
from streamdef.models import hardware
from streamdef.models.base import CtcModel, Model
from streamdef.models.ctc import PARAKEET_CTC
from streamdef.models.huggingface import HuggingFaceCtc
from streamdef.models.tdt import PARAKEET_TDT, Transducer
from streamdef.models.weights import load_conformer, load_transducer
from streamdef.settings import Device, Precision, Settings

CONFORMERS = [
    PARAKEET_CTC,
]
"""The models that run on our own encoder. Any other name goes to transformers."""
KEPT_UNUSED = 2
"""How many of the latest models stay in memory when nobody holds them."""

Key = tuple[str, torch.device, str]


class Engine:
    def __init__(self) -> None:
        self._models: WeakValueDictionary[Key, Model] = WeakValueDictionary()
        self._latest: deque[Model] = deque(maxlen=KEPT_UNUSED)
        self.providers: dict[str, Callable[[], Model]] = {}
        """Models that a program has registered, by name."""
        self._too_large: set[tuple[str, Precision]] = set()
        self._loading: defaultdict[Key, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()

    def model(self, name: str, device: Device, precision: Precision) -> CtcModel:
        if name == PARAKEET_TDT.name:
            raise StreamdefError(
                f"{name} is the second reader, and no CTC model: ask for written text instead"
            )
        return self._placed(name, device, precision)

    def second_reader(self, device: Device, precision: Precision) -> Transducer:
        return cast(Transducer, self._placed(PARAKEET_TDT.name, device, precision))

    def _placed(self, name: str, device: Device, precision: Precision) -> Model:
        if device == Device.AUTO and (name, precision) in self._too_large:
            return self._on(hardware.CPU, name, precision)
        chosen = hardware.choose_device(device, precision)
        try:
            return self._on(chosen, name, precision)
        except RuntimeError as error:  # CUDA and cuBLAS report a lack of memory as plain ones
            if chosen.type != "cuda":
                raise
            fault = first_line(error).partition(". ")[0]
        torch.cuda.empty_cache()  # out here, where the error no longer holds the half-loaded weights
        chosen = hardware.instead_of_gpu(device, fault)
        self._too_large.add((name, precision))
        return self._on(chosen, name, precision)

    def _on(self, device: torch.device, name: str, wanted: Precision) -> Model:
        if name in self.providers:
            return self.providers[name]()
        spec = next((spec for spec in (*CONFORMERS, PARAKEET_TDT) if spec.name == name), None)
        if not spec and wanted not in (Precision.AUTO, Precision.FLOAT32):
            raise StreamdefError(f"{name} runs in float32 only, not in {wanted}")
        precision = hardware.choose_precision(wanted, device) if spec else "float32"
        key = (name, device, precision)
        with self._lock:
            loading = self._loading[key]
        with loading:  # one for each model, so that a download holds up no other
            if (model := self._models.get(key)) is None:
                load = load_transducer if spec is PARAKEET_TDT else load_conformer
                model = load(spec, device, precision) if spec else HuggingFaceCtc(name, device)
                with torch.inference_mode():
                    model.read(torch.zeros(SAMPLE_RATE))
                self._models[key] = model
        with self._lock:
            if model in self._latest:
                self._latest.remove(model)
            self._latest.append(model)
        return model


ENGINE = Engine()


def load_model(settings: Settings) -> CtcModel:
    """The CTC model that the settings name, warmed up.

    Callers with the same model, device and precision share one.
    """
    if settings.threads:
        torch.set_num_threads(settings.threads)
    return ENGINE.model(settings.model, settings.device, settings.precision)


def load_second_reader(settings: Settings) -> Transducer:
    if settings.threads:
        torch.set_num_threads(settings.threads)
    return ENGINE.second_reader(settings.device, settings.precision)
