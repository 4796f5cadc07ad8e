"""The laboratory: attacks, measurements and baseline defenses. The product imports none of it."""
