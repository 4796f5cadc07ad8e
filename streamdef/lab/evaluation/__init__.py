"""Measurement: corpora, error rates, delays, experiment grids and reports."""
