"""The matrix of backends for the terminal: one table for each device and driver."""

from collections import defaultdict

from rich.console import Group, RenderableType
from rich.text import Text

from hilbench.comparison.matrix import BackendRuling, Cell, Deployment, Matrix
from hilbench.inputs.units import format_ms
from hilbench.report.terminal import grid, line, styled
from hilbench.results.labels import EMULATED


def view(matrix: Matrix) -> RenderableType:
    by_device: dict[str, list[Cell]] = defaultdict(list)
    for cell in matrix.cells:
        by_device[_device(cell.deployment)].append(cell)
    parts: list[RenderableType] = []
    if any(cell.deployment.emulated for cell in matrix.cells):
        parts.append(line(f"{EMULATED}\n", "yellow"))
    for device, cells in by_device.items():
        table = grid("model", "precision", "best", "the others", left=4)
        table.show_edge = True
        for cell in cells:
            runtimes = len({backend.runtime for backend in cell.backends}) > 1
            others = [_backend(backend, runtimes) for backend in cell.backends if backend is not cell.best]
            best = _backend(cell.best, runtimes) if cell.best else line("none")
            table.add_row(
                line(_model(cell.deployment, cells)),
                line(cell.deployment.precision or "-"),
                best,
                Text("\n").join(others),
            )
        parts += [line(device, "bold"), table]
    if any(backend.ruling == "unchecked" for cell in matrix.cells for backend in cell.backends):
        advice = "A backend is not known to be correct until `workload.check` has compared its outputs."
        parts.append(line(f"{advice} `--allow-unchecked` takes it on trust.", "yellow"))
    return Group(*parts)


def _device(deployment: Deployment) -> str:
    name = deployment.device_model or deployment.address
    facts = {
        "SoC": deployment.soc,
        "GPU driver": deployment.gpu_driver_version,
        "NPU driver": deployment.npu_driver_version,
        "build": deployment.build,
    }
    known = ", ".join(f"{what} {value}" for what, value in facts.items() if value)
    return f"{name or deployment.soc}{' (emulated)' if deployment.emulated else ''}\n{known}".strip()


def _model(deployment: Deployment, beside: list[Cell]) -> str:
    versions = {cell.deployment.model_sha256 for cell in beside if cell.deployment.model == deployment.model}
    parts = [
        deployment.model,
        (deployment.model_sha256 or "")[:8] if len(versions) > 1 else "",
        f"batch {deployment.batch}" if deployment.batch else "",
        deployment.shape if isinstance(deployment.shape, str) else "x".join(map(str, deployment.shape or ())),
    ]
    return " ".join(filter(None, parts))


def _backend(backend: BackendRuling, with_runtime: bool) -> Text:
    name = f"{backend.runtime} {backend.name}" if with_runtime else backend.name
    time = f"{format_ms(backend.latency_ms)} ms"
    remark = {
        "allow": time + (" (unchecked)" if backend.reason else ""),
        "unchecked": f"{time} (unchecked)",
        "undecided": f"undecided: {backend.reason}",
        "deny": f"denied: {backend.reason}",
    }
    return styled(f"{name} {remark[backend.ruling]}", backend.ruling)
