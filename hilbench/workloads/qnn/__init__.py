"""Qualcomm's AI runtime, QNN: `qnn-net-run`, and what the runtimes that build on it share."""
