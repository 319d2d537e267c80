"""Telemetry without a workload. It takes no lease, so it can watch another process's run."""

from collections.abc import Iterator

from hilbench.device.hardware import Hardware
from hilbench.device.target import Target
from hilbench.measure.monitor import Monitor


def readings(
    target: Target, hardware: Hardware, interval_s: float
) -> Iterator[tuple[float, dict[str, float]]]:
    """The device's boot time in seconds, and the telemetry columns that could be read."""
    monitor = Monitor(target, hardware, table=None)
    while True:
        monitor.latest.clear()
        monitor.look()
        yield monitor.now_ns / 1e9, dict(monitor.latest)
        target.sleep(interval_s)
