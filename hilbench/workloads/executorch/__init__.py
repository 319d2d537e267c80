"""ExecuTorch: its Python runtime, `executor_runner`, and the logs of that program and of the LLM runners."""
