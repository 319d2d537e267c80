"""Benchmark programs that run their own loop. One that has no folder of its own is one file here."""
