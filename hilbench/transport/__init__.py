"""Run a command, stream, push and pull. Knows nothing of clocks or models."""
