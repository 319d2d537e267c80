"""ONNX Runtime."""

import dataclasses

from hilbench.workloads.runner.loop.engine import RunnerJob
from hilbench.workloads.runner.loop.timing import info

from .generator import TokenGenerator
from .library import ort
from .session import Session, port_of


def load(job: RunnerJob) -> Session:
    return TokenGenerator(job) if job.generation else Session(job)


def describe(model: str) -> None:
    """The record `ports`, from a process of its own so that it does not count as load time."""
    settings = ort.SessionOptions()
    settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    info("ports", [dataclasses.asdict(port_of(item)) for item in session.get_inputs()])
