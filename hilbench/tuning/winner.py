"""The winning setting as a scenario that runs from any folder."""

import shlex
from pathlib import Path
from typing import Any

import yaml

from hilbench.addresses import EMULATED
from hilbench.inputs.secrets import left_to_the_host
from hilbench.scenario.keys import host_files
from hilbench.scenario.load import VARIANT, Case, Scenario


def winner_yaml(scenario: Scenario, case: Case, address: str) -> str:
    """The sweep stays, with one value a key: placeholders keep their meaning, and the case its id."""
    folder, header = scenario.document.folder, scenario.header
    data = {key.lower(): value for key, value in scenario.document.data.items()}
    narrowed = {
        "name": scenario.name,
        "device": EMULATED + _located(address.removeprefix(EMULATED), Path.cwd())
        if address.startswith(EMULATED)
        else address,
        "profile": header.profile and _located(header.profile, folder),
        "sweep": {key: [case.params[key]] for key in header.sweep},
        "variants": {name: own for name, own in header.variants.items() if name == case.params.get(VARIANT)},
        "exclude": None,
    }
    data = {key: value for key, value in (data | narrowed).items() if value or key not in narrowed}
    # These start in the scenario's folder.
    on_this_host = address == "local" and not any(s.workload.files for s in case.settings.running().values())
    commands = {"host", "chamber", *(["run"] if on_this_host else [])}
    files = {(key[-1], path) for key, path in host_files(case.settings)}
    files.add(("sampler", Path(case.settings.measure.sampler or "")))

    def anchored(value: Any, keys: tuple[str, ...]) -> Any:
        if isinstance(value, dict):
            return {key: anchored(item, (*keys, *key.lower().split("."))) for key, item in value.items()}
        if isinstance(value, list):
            return [anchored(item, keys) for item in value]
        if not isinstance(value, str) or {"params", "env", "options", "extras"} & set(keys):
            return value
        if keys[-1] in commands:
            return f"cd {shlex.quote(str(folder))} || exit; {value}"
        paths = (folder / spelling for spelling in (value, value.replace("\\", "/")))
        return next((str(path) for path in paths if (keys[-1], path) in files), value)

    data = left_to_the_host(anchored(data, ()))
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=1 << 20)


def _located(profile: str, folder: Path) -> str:
    return str(folder / profile) if (folder / profile).is_file() else profile
