"""Puts the native helpers into the wheel, so that users need no compiler."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeHelpersHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._programs = tempfile.TemporaryDirectory()
        if version == "editable":
            # Its sources will change, so it gets the compiler in place of the programs.
            build_data["dependencies"] += self.metadata.core.optional_dependencies["zig"]
            return
        sys.path.insert(0, self.root)
        from hilbench.native import wheel

        wheel.build_programs(Path(self._programs.name))
        build_data["force_include"][self._programs.name] = f"hilbench/native/{wheel.PROGRAMS.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._programs.cleanup()
