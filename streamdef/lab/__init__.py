"""The laboratory: attacks, measurements and the defenses that ours is compared with. The product imports none of it."""
