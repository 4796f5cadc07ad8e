"""The toy model in another process."""

import sys
from pathlib import Path

USE_THE_TOY = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from streamdef.checks import guard
from streamdef.models.loading import ENGINE
from tests.support import TOY_LIMITS, ToneModel
guard.limits_for = lambda *_, limits=TOY_LIMITS: limits
ENGINE.model = lambda *_, toy=ToneModel(): toy
"""


def command(*arguments, setup=""):
    """`setup` is Python that runs just before the command."""
    code = f"{USE_THE_TOY}\nfrom streamdef.__main__ import main\n{setup}\nmain()"
    plain = ["--no-written"] * (arguments[0] in ("listen", "transcribe"))  # it has no second reader
    return [sys.executable, "-c", code, *map(str, arguments), *plain]
