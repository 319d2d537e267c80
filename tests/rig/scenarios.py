"""Scenarios and emulated devices for tests."""

from pathlib import Path

import yaml

import hilbench
from hilbench.emulator.device import EmulatedDevice
from hilbench.emulator.target import EmulatedTarget
from hilbench.inputs import shipped
from hilbench.inputs.document import Document
from hilbench.profile import profile_document

MODELS = shipped.folder("scenarios") / "models"


def model(name="mobilenet-v2", backend="gpu", **more):
    return {
        "runtime": "litert",
        "model": str(MODELS / f"{name}.yaml"),
        "backend": backend,
        "precision": "fp16",
    } | more


def command(line, **more):
    return {"runtime": "command", "run": line} | more


def write_scenario(folder, name="scenario", **sections):
    path = Path(folder) / f"{name}.yaml"
    path.write_text(yaml.safe_dump(sections, sort_keys=False, allow_unicode=True), encoding="utf-8")
    return path


def emulated(profile="reference", thermal=None, **changes):
    """A shipped profile's device, with some of its keys replaced."""
    document = profile_document(profile)
    data = document.data | changes | {"thermal": document.data["thermal"] | (thermal or {})}
    return EmulatedDevice(Document(data, document.source, document.folder))


def run_on(device, folder, options=None, **sections):
    """A run on an emulated device that the test can look at afterwards."""
    path = write_scenario(folder, **sections)
    output = Path(folder) / f"run{len(list(Path(folder).glob('run*')))}"
    seed = sections.get("seed", 0)
    return hilbench.run(
        path,
        "emu:reference",
        output,
        connect=lambda address: EmulatedTarget(device, address, seed),
        **options or {},
    )


def codes(case):
    findings = case["findings"] if isinstance(case, dict) else case.model_dump()["findings"]
    return {item["code"]: item for item in findings}
