"""Acoustic models: samples in, CTC log-posteriors out."""
