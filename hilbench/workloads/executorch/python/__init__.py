"""The engine of the Python runner. This folder goes to the device: see `runner/loop`."""
