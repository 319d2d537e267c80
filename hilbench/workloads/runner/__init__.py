"""What the runtimes with a runner of hilbench's share. A runner times every call, and can be paced.

There are two runners: `loop/` in Python, and `hilbench/native/c/runner/` for devices without it. A runtime gives
each an engine, in its own `python/` and `c/`, and subclasses `PythonRunner` and `NativeRunner` to drive them.
"""
