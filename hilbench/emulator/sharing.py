"""Several streams of calls on one SoC.

The NPU runs one call at a time, by priority and then by arrival. The GPU slices its time among the calls of
the best priority. CPU threads share the cores, and every unit shares the memory's bandwidth.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from hilbench.emulator.inferences import Cost, Inferences
from hilbench.emulator.soc import Soc
from hilbench.protocol import Event, Sample

Events = list[tuple[Inferences, Event]]
BusyTimes = dict[Cost, float]


def run_together(soc: Soc, jobs: Sequence[Inferences], until_ns: int) -> Events:
    """What happens from now until then, during which the clocks stand still."""
    events = [(job, event) for job in jobs for event in job.wake()]
    busy_ns: BusyTimes = defaultdict(float)
    if len(jobs) == 1 and not jobs[0].relay:
        events += _run_alone(soc, jobs[0], until_ns, busy_ns)
    else:
        events += _run_sharing(soc, jobs, until_ns, busy_ns)
    _load_domains(soc, {cost: time_ns / (until_ns - soc.now_ns) for cost, time_ns in busy_ns.items()})
    return events


def _run_alone(soc: Soc, job: Inferences, until_ns: int, busy_ns: BusyTimes) -> Events:
    """What `_run_sharing` gives for one stream, without its bookkeeping for each call."""
    events: Events = []
    now_ns = soc.now_ns
    while now_ns < until_ns:
        if job.began_ns is None:
            if (start_ns := job.next_start_ns()) > now_ns:
                now_ns = start_ns
                continue
            job.begin(now_ns)
        cost = job.cost
        end_ns = now_ns + (math.ceil(job.work * cost.latency_ns) or 1)
        if end_ns > until_ns:
            busy_ns[cost] += until_ns - now_ns
            job.work -= (until_ns - now_ns) / cost.latency_ns
            break
        busy_ns[cost] += end_ns - now_ns
        now_ns = end_ns
        for event in job.complete(now_ns):
            events.append((job, event))
    return events


def _run_sharing(soc: Soc, jobs: Sequence[Inferences], until_ns: int, busy_ns: BusyTimes) -> Events:
    events: Events = []
    now_ns = soc.now_ns
    while now_ns < until_ns:
        next_ns = until_ns
        for job in jobs:
            if job.began_ns is None:
                if (start_ns := job.next_start_ns()) <= now_ns:
                    job.begin(now_ns)
                else:
                    next_ns = min(next_ns, start_ns)
        speeds = _speeds(soc, [job for job in jobs if job.began_ns is not None])
        ends = {
            job: now_ns + math.ceil(job.work * job.cost.latency_ns / speed) for job, speed in speeds.items()
        }
        next_ns = max(min([next_ns, *ends.values()]), now_ns + 1)
        for job, speed in speeds.items():
            busy_ns[job.cost] += (next_ns - now_ns) * speed
            job.work -= (next_ns - now_ns) * speed / job.cost.latency_ns
            if ends[job] <= next_ns:
                done = job.complete(next_ns)
                events += [(job, event) for event in done]
                if job.relay and done and isinstance(done[0], Sample):
                    _pass_on(job, jobs)
        now_ns = next_ns
    return events


def _speeds(soc: Soc, active: Sequence[Inferences]) -> dict[Inferences, float]:
    """Each call's share of its speed when alone. One that has to wait is left out."""
    if len(active) < 2:
        return dict.fromkeys(active, 1.0)
    npu, gpu, cpu = ([job for job in active if job.cost.unit == unit] for unit in ("npu", "gpu", "cpu"))
    speeds = dict.fromkeys(sorted(npu, key=lambda job: (job.inference.priority, job.began_ns))[:1], 1.0)
    favoured = [
        job for job in gpu if job.inference.priority == min(other.inference.priority for other in gpu)
    ]
    speeds |= {job: 1 / len(favoured) for job in favoured}
    every_cpu = {number for cluster in soc.of_kind("cpu") for number in cluster.spec.cpus}
    for job in cpu:
        mine = job.cpus or every_cpu
        threads = sum(other.cost.cores for other in cpu if mine & (other.cpus or every_cpu))
        speeds[job] = min(len(mine) / threads, 1.0) if mine and threads else 1.0
    demand = sum(job.cost.plan.busy.get("ddr", 0.0) * speed for job, speed in speeds.items())
    return {job: speed / max(demand, 1.0) for job, speed in speeds.items()}


def _pass_on(job: Inferences, jobs: Sequence[Inferences]) -> None:
    assert job.relay
    for other in jobs:
        other.slots += bool(other.relay and other.relay.stage == (job.relay.stage + 1) % job.relay.stages)


def _load_domains(soc: Soc, duties: dict[Cost, float]) -> None:
    for domain in soc.domains.values():
        load = activity = 0.0
        for cost, duty in duties.items():
            job_load, job_activity = cost.loads[domain]
            load, activity = load + duty * job_load, activity + duty * job_activity
        domain.load, domain.activity = min(load, 1.0), min(activity, 1.0)
