"""Which models may be loaded: the status-quo, turn-taking and budget policies."""

import math
from collections.abc import Callable, Sequence

from hilbench.model.arbitration.setup import Pressure, Setup
from hilbench.model.arbitration.state import ClientState, World

WEIGHTS = {"small": 1, "medium": 2, "large": 4}


class Admission:
    """`on_loaded` is called when a model can run, and `on_evicted` when one is taken away."""

    def __init__(
        self,
        world: World,
        setup: Setup,
        apps: Sequence[ClientState],
        on_loaded: Callable[[], None],
        on_evicted: Callable[[ClientState], None],
    ) -> None:
        self._world, self._setup, self._apps = world, setup, apps
        self._on_loaded, self._on_evicted = on_loaded, on_evicted
        self._policy = setup.policy if setup.unit == "npu" else "status-quo"
        self._waiting = 0
        for pressure in setup.pressure:
            world.after(pressure.at, self._review)
            world.after(pressure.at + pressure.lasts, self._review)

    def ask(self, app: ClientState) -> None:
        if app.model == "unloaded":
            app.model, app.answer = "waiting", ""
            self._waiting += 1
            self._review()

    def served(self, app: ClientState) -> None:
        """Among equally important apps, the turn passes to the one that has gone longest without."""
        app.served_us = self._world.now_us
        if self._waiting:
            self._review()

    def withdraw(self, app: ClientState) -> None:
        """The app has no job left, and so no reason to wait."""
        if app.model == "waiting":
            app.model = "unloaded"
            self._waiting -= 1
            self._world.log(app, None, "admission", "cancelled")
            self._review()

    def unload(self, app: ClientState, cause: str) -> None:
        self._world.log(app, None, "admission", f"unload-{cause}")
        app.model = "unloading"
        self._world.after(app.client.unload, lambda: self._unloaded(app))

    def _review(self) -> None:
        """Fill the budget in order of importance, and move every model towards that."""
        pressure = self._pressure()
        budget = {"status-quo": math.inf, "turn-taking": 1, "budget": self._setup.budget}[self._policy]
        limit = min(budget, pressure.budget) if pressure else budget
        wanting = [app for app in self._apps if app.model in ("waiting", "loading", "loaded")]
        wanting.sort(key=lambda app: (app.client.app_priority, app.served_us, app.model == "waiting"))
        chosen = self._chosen(wanting, limit)
        free = limit - sum(
            self._weight(app) for app in self._apps if app.model not in ("unloaded", "waiting")
        )
        evicted = [app for app in wanting if app not in chosen and app.model != "waiting"]
        for app in evicted:
            squeezed = pressure is not None and app in self._chosen(wanting, budget)
            self.unload(app, pressure.cause if pressure and squeezed else "displaced")
            app.evictions += 1
        for app in wanting:
            if app.model != "waiting":
                continue
            if app not in chosen:
                self._answer(app, "not-prioritised")
                continue
            free -= self._weight(app)
            self._answer(app, "can-load" if free >= 0 else "wait-for-unload")
            if free >= 0:
                self._load(app)
        for app in evicted:
            self._on_evicted(app)

    def _chosen(self, wanting: Sequence[ClientState], limit: float) -> set[ClientState]:
        chosen = set()
        for app in wanting:
            if self._weight(app) <= limit:
                chosen.add(app)
                limit -= self._weight(app)
        return chosen

    def _weight(self, app: ClientState) -> int:
        return WEIGHTS[app.client.size] if self._policy == "budget" else 1

    def _pressure(self) -> Pressure | None:
        if self._policy == "status-quo":
            return None
        present = [item for item in self._setup.pressure if 0 <= self._world.now_us - item.at < item.lasts]
        return min(present, key=lambda item: item.budget, default=None)

    def _answer(self, app: ClientState, answer: str) -> None:
        if answer != app.answer:
            app.answer = answer
            self._world.log(app, None, "admission", answer)

    def _load(self, app: ClientState) -> None:
        app.model = "loading"
        app.loads += 1
        self._waiting -= 1
        attempt = app.loads

        def loaded() -> None:
            if app.model == "loading" and app.loads == attempt:
                app.model = "loaded"
                self._world.log(app, None, "model", "loaded")
                self._on_loaded()

        self._world.after(app.client.load, loaded)

    def _unloaded(self, app: ClientState) -> None:
        app.model = "unloaded"
        self._world.log(app, None, "model", "unloaded")
        if app.open_jobs:
            self.ask(app)
        else:
            self._review()
