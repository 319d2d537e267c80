"""Puts the native helpers into the wheel, so that users need no compiler."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeHelpersHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if version == "editable":
            # Its sources will change, so it gets the compiler in place of the programs.
            build_data["dependencies"] += self.metadata.core.optional_dependencies["zig"]
            return
        sys.path.insert(0, self.root)
        from hilbench.native import wheel

        # zig would leave its cache in the user's home, and fail where that is read-only.
        os.environ["ZIG_GLOBAL_CACHE_DIR"] = str(Path(self._scratch.name, "zig"))
        programs = Path(self._scratch.name, "programs")
        wheel.build_programs(programs)
        build_data["force_include"][str(programs)] = f"hilbench/native/{wheel.PROGRAMS.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
