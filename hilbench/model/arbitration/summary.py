"""What each client got out of a simulation."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hilbench.model.arbitration.simulation import Simulated
from hilbench.model.arbitration.state import ClientState, Job


@dataclass(frozen=True)
class ClientSummary:
    """Latency is of completed jobs. Waiting is of all jobs: the time in which each was open and not running."""

    name: str
    uid: int
    priority: int
    requested: int
    endings: Mapping[str, int]
    latency_ms: Mapping[str, float | None]
    waiting_ms: Mapping[str, float | None]
    preemptions: int
    starved: int
    loads: int
    evictions: int
    busy: float


def summarise(history: Simulated) -> list[ClientSummary]:
    jobs = defaultdict(list)
    for job in history.jobs:
        jobs[job.app].append(job)
    return [_client(history, app, jobs[app]) for app in history.apps]


def _client(history: Simulated, app: ClientState, jobs: Sequence[Job]) -> ClientSummary:
    waits_us = [job.ended_us - job.requested_us - job.ran_us for job in jobs]
    return ClientSummary(
        name=app.client.name,
        uid=app.client.uid,
        priority=app.client.app_priority + app.client.job_priority,
        requested=len(jobs),
        endings=dict(Counter(str(job.ending) for job in jobs)),
        latency_ms=_spread([job.ended_us - job.requested_us for job in jobs if job.ending == "completed"]),
        waiting_ms=_spread(waits_us),
        preemptions=sum(job.preemptions for job in jobs),
        starved=sum(wait_us > history.setup.starved_after for wait_us in waits_us),
        loads=app.loads,
        evictions=app.evictions,
        busy=sum(job.ran_us for job in jobs) / history.setup.duration,
    )


def _spread(times_us: Sequence[int]) -> dict[str, float | None]:
    names = ("mean", "p50", "p95", "p99", "max")
    if not times_us:
        return dict.fromkeys(names)
    values_us = [np.mean(times_us), *np.percentile(times_us, [50, 95, 99, 100], method="inverted_cdf")]
    return {name: float(value_us) / 1e3 for name, value_us in zip(names, values_us, strict=True)}
