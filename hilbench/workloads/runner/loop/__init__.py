"""The Python runner: `python runner.pyz JOB`, where JOB is a `RunnerJob` as JSON.

This folder and the runtime's `python/` go to the device. They must keep working on Python 3.8 with only numpy and
one runtime, so they import nothing else of hilbench.
"""
