"""The live pipeline: samples in, events out. It reads no clock and no device."""
