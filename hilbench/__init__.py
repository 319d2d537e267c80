"""Hardware-in-the-loop benchmarks for on-device AI."""

__version__ = "0.1.0"
