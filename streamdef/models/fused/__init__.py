"""The Conformer's layers as compiled int8 code, for every pass on an x86 CPU that needs no gradient."""
