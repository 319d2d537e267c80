"""Calibrating a profile from measured latencies."""
