"""streamdef beside what users would pick instead. `python -m bench.peers CORPUS...` does it all."""
