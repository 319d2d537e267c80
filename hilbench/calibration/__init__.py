"""Calibration: probes are written, timed on a device, and turned into a profile."""
