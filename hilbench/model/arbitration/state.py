"""What changes during a simulation: jobs, clients, the clock and the log."""

import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import simpy

from hilbench.errors import InputError
from hilbench.model.arbitration.setup import Client

MAX_EVENTS = 3_000_000

Ending = Literal["completed", "cancelled-user", "cancelled-system", "failed"]
ModelState = Literal["unloaded", "waiting", "loading", "loaded", "unloading"]


class Event(NamedTuple):
    """`kind` is requested, started or ended for a job, and admission or model for a client's model."""

    time_us: int
    client: str
    uid: int
    job: int | None
    kind: str
    reason: str


@dataclass(slots=True, eq=False)
class Job:
    """`ticket` is its place in the queue among equal priorities."""

    number: int
    app: "ClientState"
    requested_us: int
    left_us: int
    fails: bool
    ticket: int
    started: bool = False
    ran_us: int = 0
    preemptions: int = 0
    ended_us: int = 0
    ending: Ending | None = None


@dataclass(eq=False)
class ClientState:
    """A client at work. Its jobs have one priority, so they run in order and only the first competes."""

    client: Client
    run_us: float
    chance: random.Random
    queue: deque[Job] = field(default_factory=deque)
    open_jobs: int = 0
    model: ModelState = "unloaded"
    answer: str = ""
    loads: int = 0
    evictions: int = 0
    served_us: int = -1
    idle_since_us: int = 0

    def first_job(self) -> Job | None:
        # A cancelled job is dropped when it reaches the front: searching for it would be quadratic.
        while self.queue and self.queue[0].ending:
            self.queue.popleft()
        return self.queue[0] if self.queue else None


class World:
    def __init__(self) -> None:
        self.env = simpy.Environment()
        self.events: list[Event] = []

    @property
    def now_us(self) -> int:
        return int(self.env.now)

    def after(self, delay_us: int, action: Callable[[], None]) -> None:
        self.env.timeout(delay_us).callbacks.append(lambda _: action())

    def log(self, app: ClientState, job: Job | None, kind: str, reason: str = "") -> None:
        if len(self.events) >= MAX_EVENTS:
            raise InputError(f"more than the limit of {MAX_EVENTS:,} events; shorten `duration`")
        self.events.append(
            Event(self.now_us, app.client.name, app.client.uid, job.number if job else None, kind, reason)
        )
