"""The unit itself: one job at a time, by priority on an NPU and in time slices on a GPU.

simpy's `PreemptiveResource` sorts its whole queue at every request, which is quadratic in overload.
"""

import itertools
from collections.abc import Callable, Sequence

from hilbench.model.arbitration.setup import Setup
from hilbench.model.arbitration.state import ClientState, Job, World


class Engine:
    def __init__(
        self, world: World, setup: Setup, apps: Sequence[ClientState], on_done: Callable[[Job], None]
    ) -> None:
        self._world, self._setup, self._on_done = world, setup, on_done
        ranked = setup.priorities and setup.unit == "npu"
        self._priority = {app: (app.client.app_priority + app.client.job_priority) * ranked for app in apps}
        self._running: Job | None = None
        self._since_us = self._until_us = self._alarm = 0
        self.tickets = itertools.count()

    def dispatch(self) -> None:
        """Start a job if the unit is idle, or else bring forward the end of the running one's turn."""
        if self._running is None:
            if (job := self._rival()) is None:
                return
            self._start(job)
        if self._is_challenged():
            sliced_us = max(self._since_us + self._setup.gpu_slice, self._world.now_us)
            stop_us = (
                sliced_us if self._setup.unit == "gpu" else self._world.now_us + self._setup.preemption_delay
            )
            if stop_us < self._until_us:
                self._run_until(stop_us)

    def release(self, job: Job) -> None:
        """Take `job` off the unit, if it is there."""
        if job is self._running:
            job.ran_us += self._world.now_us - self._since_us
            job.left_us -= self._world.now_us - self._since_us
            self._running = None
            self._alarm += 1

    def _rival(self) -> Job | None:
        """The job that would run next."""
        best = None
        for app, priority in self._priority.items():
            job = app.first_job() if app.open_jobs and app.model == "loaded" else None
            if job and job is not self._running and (best is None or (priority, job.ticket) < best[:2]):
                best = (priority, job.ticket, job)
        return best[2] if best else None

    def _is_challenged(self) -> bool:
        sliced = self._setup.unit == "gpu"
        if (
            self._running is None
            or not (sliced or self._setup.preemption)
            or (rival := self._rival()) is None
        ):
            return False
        return sliced or self._priority[rival.app] < self._priority[self._running.app]

    def _start(self, job: Job) -> None:
        self._world.log(job.app, job, "started", "resumed" if job.started else "initial")
        job.left_us += self._setup.resume_cost * job.started
        job.started = True
        self._running, self._since_us = job, self._world.now_us
        self._run_until(self._since_us + job.left_us)

    def _run_until(self, stop_us: int) -> None:
        # simpy cannot withdraw a timeout, so an alarm that was superseded rings and is ignored.
        self._alarm += 1
        self._until_us, alarm = stop_us, self._alarm
        self._world.after(stop_us - self._world.now_us, lambda: self._ring(alarm))

    def _ring(self, alarm: int) -> None:
        job = self._running
        if alarm != self._alarm or job is None:
            return
        if self._world.now_us >= self._since_us + job.left_us:
            self._on_done(job)
        elif self._is_challenged():
            self.release(job)
            job.preemptions += 1
            job.ticket = next(self.tickets) if self._setup.unit == "gpu" else job.ticket
            self._world.log(job.app, job, "ended", "paused")
            self.dispatch()
        else:
            self._run_until(self._since_us + job.left_us)
