"""Adversarial examples, made through the same model and views that run live."""
