"""The program that runs models on the device: `python -m runner JOB`, where JOB is a `Job` as JSON.

This folder is pushed as it is. It must keep working on Python 3.8 with only numpy and one runtime, so it
imports nothing from the rest of hilbench.
"""
