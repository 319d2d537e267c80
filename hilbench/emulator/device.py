"""A whole emulated device. It outlives the targets that connect to it, as a phone does."""

import functools
from pathlib import Path

from hilbench.emulator.android import Android
from hilbench.emulator.drivers import build_tree
from hilbench.emulator.soc import Soc
from hilbench.errors import InputError
from hilbench.inputs.document import Document
from hilbench.model.compute import Compute, compute_in
from hilbench.profile import profile_document, profile_in


class EmulatedDevice:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.profile = profile_in(document)
        if not self.profile.clocks:
            raise InputError(f"{document.source}: a profile without `clocks` cannot be emulated")
        self.soc = Soc(self.profile)
        self.tree = build_tree(self.soc)
        self.android = Android(self.soc)
        self.records = {"run": "", "held": ""}
        self.holder: str | None = None
        self.boot_id = "emulated-0"

    @functools.cached_property
    def compute(self) -> Compute | None:
        return compute_in(self.document)

    @classmethod
    def named(cls, profile: str | Path) -> "EmulatedDevice":
        return cls(profile_document(profile))
