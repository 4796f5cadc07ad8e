"""Digit strings in noise: compensated HMMs, their rescoring, and a cross-check of the Conformer."""
