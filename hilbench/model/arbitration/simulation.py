"""Clients sending jobs, joined to admission and to the unit."""

import math
import random
from collections.abc import Generator, Sequence
from dataclasses import dataclass

import simpy

from hilbench.formats import load_graph
from hilbench.model.arbitration.admission import Admission
from hilbench.model.arbitration.engine import Engine
from hilbench.model.arbitration.setup import Client, Setup
from hilbench.model.arbitration.state import ClientState, Ending, Event, Job, World
from hilbench.model.compute import load_compute
from hilbench.model.measured import precision_of
from hilbench.model.predict import predict


@dataclass(frozen=True)
class Simulated:
    setup: Setup
    apps: Sequence[ClientState]
    jobs: Sequence[Job]
    events: Sequence[Event]


def simulate(setup: Setup) -> Simulated:
    """Jobs that are still open at the end of `duration` are cancelled by the system."""
    return _Simulation(setup).run()


def _run_us(client: Client, setup: Setup) -> float:
    if client.model is None:
        return client.run or 0
    graph = load_graph(client.model, client.shape)
    precision = precision_of(client.precision, graph)
    return (
        predict(graph, load_compute(setup.profile), policy=setup.unit, precision=precision).latency_ms * 1e3
    )


class _Simulation:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._world = World()
        self._jobs: list[Job] = []
        # Each client draws its own numbers, so that it sends the same jobs under every policy.
        self._apps = [
            ClientState(client, _run_us(client, setup), random.Random(f"{setup.seed}/{client.name}"))
            for client in setup.clients
        ]
        self._engine = Engine(self._world, setup, self._apps, self._finish)
        self._admission = Admission(self._world, setup, self._apps, self._engine.dispatch, self._evict)
        self._answered: dict[ClientState, simpy.Event] = {}
        self._done_sending: set[ClientState] = set()

    def run(self) -> Simulated:
        for app in self._apps:
            self._world.env.process(self._send(app))
        self._world.env.run(until=self._setup.duration)
        for job in self._jobs:
            if job.ending is None:
                self._close(job, "cancelled-system")
        return Simulated(self._setup, self._apps, self._jobs, self._world.events)

    def _send(self, app: ClientState) -> Generator[simpy.Event, None, None]:
        env, arrivals = self._world.env, app.client.arrivals

        def gap_us() -> int:
            is_random = arrivals.pattern == "poisson"
            return round(app.chance.expovariate(1 / arrivals.every)) if is_random else arrivals.every

        yield env.timeout(arrivals.start + gap_us() * (arrivals.pattern == "poisson"))
        while env.now < (arrivals.stop or math.inf):
            for _ in range(arrivals.burst):
                self._request(app)
            if arrivals.pattern == "closed":
                self._answered[app] = env.event()
                yield self._answered[app]
            yield env.timeout(gap_us())
        self._done_sending.add(app)
        self._rest(app)

    def _request(self, app: ClientState) -> None:
        client, spread = app.client, app.client.jitter / 100
        run_us = max(round(app.run_us * app.chance.lognormvariate(-spread * spread / 2, spread)), 1)
        fails = app.chance.random() < client.failures / 100
        job = Job(len(self._jobs), app, self._world.now_us, run_us, fails, next(self._engine.tickets))
        self._jobs.append(job)
        app.queue.append(job)
        app.open_jobs += 1
        self._world.log(app, job, "requested")
        if client.max_queue and app.open_jobs > client.max_queue:
            self._close(job, "cancelled-user")
            return
        if client.timeout:
            self._world.after(client.timeout, lambda: self._end(job, "cancelled-user"))
        self._admission.ask(app)
        self._engine.dispatch()

    def _finish(self, job: Job) -> None:
        self._end(job, "failed" if job.fails else "completed")

    def _evict(self, app: ClientState) -> None:
        """Work under way is lost with its model. Jobs that have not begun wait for the next load."""
        if (job := app.first_job()) and job.started:
            self._end(job, "cancelled-system")

    def _end(self, job: Job, ending: Ending) -> None:
        if job.ending:
            return
        self._close(job, ending)
        if ending in ("completed", "failed"):
            self._admission.served(job.app)
        if not job.app.open_jobs:
            self._admission.withdraw(job.app)
            self._rest(job.app)
            if job.app in self._answered:
                self._answered.pop(job.app).succeed()
        self._engine.dispatch()

    def _close(self, job: Job, ending: Ending) -> None:
        self._engine.release(job)
        job.ending, job.ended_us = ending, self._world.now_us
        job.app.open_jobs -= 1
        self._world.log(job.app, job, "ended", ending)

    def _rest(self, app: ClientState) -> None:
        """An idle app gives its model up after `linger`, or at once if it has nothing more to send."""
        linger_us = 0 if app in self._done_sending else app.client.linger
        if app.open_jobs or linger_us is None:
            return
        since_us = app.idle_since_us = self._world.now_us

        def unload_if_idle() -> None:
            if app.model in ("loading", "loaded") and not app.open_jobs and app.idle_since_us == since_us:
                self._admission.unload(app, "idle")

        self._world.after(linger_us, unload_if_idle)
