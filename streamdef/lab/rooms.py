"""Living rooms and offices, simulated by the image-source method (Scheibler et al. 2018)."""

import numpy as np

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.errors import StreamdefError

SMALLEST_M, LARGEST_M = (3.0, 3.0, 2.4), (8.0, 6.0, 3.2)
REVERBERATION_S = (0.2, 0.5)
"""The time in which a sound falls by 60 dB."""
DISTANCE_M = (0.5, 2.0)
"""The range of distances from the loudspeaker to the microphone."""
WALL_M = 0.5


def simulated_rooms(count: int, seed: int = 0, *, unseen: bool = False) -> list[Samples]:
    """The impulse responses of random rooms.

    Attacks are never trained on `unseen` ones, whatever their seed.
    """
    return [_response(np.random.default_rng([n, 1 + unseen, seed])) for n in range(count)]


def _response(rng: np.random.Generator) -> Samples:
    try:
        import pyroomacoustics
    except ImportError as error:
        raise StreamdefError('simulated rooms need pyroomacoustics: pip install ".[research]"') from error
    size_m, reverberation_s = rng.uniform(SMALLEST_M, LARGEST_M), rng.uniform(*REVERBERATION_S)
    absorption, order = pyroomacoustics.inverse_sabine(reverberation_s, size_m)
    room = pyroomacoustics.ShoeBox(
        size_m, fs=SAMPLE_RATE, materials=pyroomacoustics.Material(absorption), max_order=order
    )
    while True:
        loudspeaker, microphone = rng.uniform(WALL_M, size_m - WALL_M, (2, 3))
        if DISTANCE_M[0] <= np.linalg.norm(loudspeaker - microphone) <= DISTANCE_M[1]:
            break
    room.add_source(loudspeaker)
    room.add_microphone(microphone)
    room.compute_rir()
    return room.rir[0][0][: to_samples(reverberation_s)].astype(np.float32)
