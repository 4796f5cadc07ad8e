"""Bring your own attack, defense or model. These names are stable; docs/research.md shows them."""

from streamdef.lab.attacks.own import Problem
from streamdef.models.base import Vocabulary
from streamdef.research.runs import Example, attack, replay
from streamdef.research.victim import Victim

__all__ = ["Example", "Problem", "Victim", "Vocabulary", "attack", "replay"]
