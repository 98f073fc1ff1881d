"""The sections of benchmarks/speed.py. Each has a `run`."""
