"""System traces: record one around a launch, and read frequencies and activity back from any."""

from hilbench.tracing.files import read_trace
from hilbench.tracing.recorder import Recording, recording
from hilbench.tracing.signals import Trace

__all__ = ["Recording", "Trace", "read_trace", "recording"]
