"""Runtimes that are Python packages, driven on the device by the program in `runner/`."""
