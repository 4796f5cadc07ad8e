"""From log-posteriors to words."""
