"""The host's side of the runner: what it is given, and what it answers."""
