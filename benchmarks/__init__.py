"""Plain scripts that print each figure beside its bar. `python -m benchmarks` runs them all."""
