"""Benchmark programs that the user supplies. Each file builds one command line; `logs/` reads the output."""
