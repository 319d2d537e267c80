"""The winning settings as a scenario that runs from any folder."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from hilbench.addresses import EMULATED
from hilbench.inputs.secrets import left_to_the_host
from hilbench.scenario.keys import host_files
from hilbench.scenario.load import VARIANT, Case, Scenario


def winner_yaml(scenario: Scenario, cases: Sequence[Case], address: str) -> str:
    """The sweep stays, with the winners' values: placeholders keep their meaning, and each case its id."""
    winners = [case.params for case in cases]
    values = {key: _values(winners, key) for key in winners[0]}
    folder, header = scenario.document.folder, scenario.header
    data = {key.lower(): value for key, value in scenario.document.data.items()}
    narrowed = {
        "name": scenario.name,
        "device": EMULATED + _located(address.removeprefix(EMULATED), Path.cwd())
        if address.startswith(EMULATED)
        else address,
        "profile": header.profile and _located(header.profile, folder),
        "sweep": {key: values[key] for key in header.sweep},
        "variants": {name: own for name, own in header.variants.items() if name in values[VARIANT]},
        "exclude": list(_other_mixes(winners, values, {})),
    }
    data = {key: value for key, value in (data | narrowed).items() if value or key not in narrowed}
    # These start in the scenario's folder.
    streams = [stream for case in cases for stream in case.settings.running().values()]
    on_this_host = address == "local" and not any(stream.workload.files for stream in streams)
    commands = {"host", "chamber", *(["run"] if on_this_host else [])}
    files = {(key[-1], path) for case in cases for key, path in host_files(case.settings)}
    files |= {("sampler", Path(case.settings.measure.sampler or "")) for case in cases}

    def anchored(value: Any, keys: tuple[str, ...]) -> Any:
        if isinstance(value, dict):
            return {key: anchored(item, (*keys, *key.lower().split("."))) for key, item in value.items()}
        if isinstance(value, list):
            return [anchored(item, keys) for item in value]
        if not isinstance(value, str) or {"params", "env", "options", "extras"} & set(keys):
            return value
        if keys[-1] in commands:
            return f"cd {shlex.quote(str(folder))} || exit; {value}"
        if keys[-2:] == ("check", "metric"):
            file, _, function = value.rpartition(":")
            return f"{anchored(file.strip(), (*keys, 'file'))}:{function}"
        paths = (folder / spelling for spelling in (value, value.replace("\\", "/")))
        return next((str(path) for path in paths if (keys[-1], path) in files), value)

    data = left_to_the_host(anchored(data, ()))
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=1 << 20)


def _values(winners: Sequence[Mapping[str, Any]], key: str) -> list[Any]:
    return list({repr(each[key]): each[key] for each in winners}.values())


def _other_mixes(
    winners: Sequence[Mapping[str, Any]], values: Mapping[str, list[Any]], shared: dict[str, list[Any]]
) -> Iterator[dict[str, list[Any]]]:
    """Rules that exclude every mix of `values` but the `winners`, which agree on the keys in `shared`."""
    for key in [key for key in values if key not in shared and len(values[key]) > 1][:1]:
        won = _values(winners, key)
        if lost := [value for value in values[key] if value not in won]:
            yield shared | {key: lost}
        for value in won:
            alike = [each for each in winners if each[key] == value]
            yield from _other_mixes(alike, values, shared | {key: [value]})


def _located(profile: str, folder: Path) -> str:
    return str(folder / profile) if (folder / profile).is_file() else profile
