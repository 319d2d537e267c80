"""May a run go on where an earlier one stopped? Only with the same scenario, files and devices."""

import hashlib
import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hilbench import formats
from hilbench.device.shell.login import ANDROID_TMP
from hilbench.device.steps import Command, Read
from hilbench.device.target import Target
from hilbench.errors import InputError
from hilbench.inputs.digests import digest_of
from hilbench.results.folder import Run, RunFolder
from hilbench.results.records import CaseResult
from hilbench.results.rounds import KeptRounds
from hilbench.scenario.keys import host_files, split_key
from hilbench.scenario.load import Case, Scenario
from hilbench.scenario.settings import Settings

_DEVICE_FACTS = {
    "model": "model",
    "soc": "SoC",
    "abi": "ABI",
    "build": "build",
    "kernel": "kernel",
    "serial_sha256": "serial number's digest",
}
# From the folder in which a command without `files` starts.
_DIGEST_OF_FILE = f'cd {ANDROID_TMP} 2>/dev/null; [ -f "$0" ] && sha256sum <"$0"'


def fingerprint(scenario: Scenario) -> str:
    """Of what the scenario says, so that neither its place on disk nor a later release's defaults change it."""
    said = [scenario.name, scenario.document.data, [override[:2] for override in scenario.extra]]
    streams = (stream for case in scenario.cases() for stream in case.settings.running().values())
    models = {stream.workload.model for stream in streams}
    digests = sorted({digest_of(model) for model in models if model and model.is_file()})
    return hashlib.sha256(json.dumps([said, digests], sort_keys=True).encode()).hexdigest()


def file_digests(settings: Settings, run_folder: Path) -> dict[str, str]:
    """One for each key that names files or folders. The run's own folder may lie within those."""
    own, digests = run_folder.resolve(), {}
    for key, paths in _named_files(settings).items():
        within = (each for path in paths for each in (path, *sorted(path.rglob("*"))))
        found = [digest_of(each) for each in within if each.is_file() and own not in each.resolve().parents]
        if found:
            digests[key] = (
                found[0] if len(found) == 1 else hashlib.sha256("".join(found).encode()).hexdigest()
            )
    return digests


def _named_files(settings: Settings) -> dict[str, list[Path]]:
    """A model's weights count as `weights`, beside the key `model`."""
    files: dict[str, list[Path]] = defaultdict(list)
    for key, path in host_files(settings):
        files[".".join(key)].append(path)
        if key[-1] == "model":
            files[".".join((*key[:-1], "weights"))] += _weights(path)
    return files


def _weights(model: Path) -> list[Path]:
    try:
        return formats.with_weights(model)[1:]
    except (
        Exception
    ):  # The format's library is absent, or the file is damaged, which the runtime will report.
        return []


def changed_files(earlier: Run, scenario: Scenario) -> list[str]:
    """Those that are not what they were when a case, or a round of one, was measured with them."""
    cases, changed = {case.id: case for case in scenario.cases()}, []
    for stored in _finished_or_begun(earlier):
        # Before a device is known, a sweep over `all` of a clock's steps has one case for them all.
        alike = (case for case in cases.values() if _agree(case.params, stored.params))
        if stored.file_sha256 and (case := cases.get(stored.id) or next(alike, None)):
            now, named = file_digests(case.settings, earlier.path), _named_files(case.settings)
            changed += [
                f"{key} ({', '.join(path.name for path in named[key])})"
                for key, digest in stored.file_sha256.items()
                if named.get(key) and now.get(key) != digest
            ]
    return list(dict.fromkeys(changed))


def _finished_or_begun(earlier: Run) -> list[CaseResult]:
    folder, finished = RunFolder(earlier.path), {case.id for case in earlier.cases}
    begun = (KeptRounds(folder.case_folder(i)).first() for i in earlier.manifest.cases if i not in finished)
    return [*earlier.cases, *filter(None, begun)]


def _agree(params: Mapping[str, Any], stored: Mapping[str, Any]) -> bool:
    """In all but their locks."""
    return all(stored.get(key) == value for key, value in params.items() if split_key(key)[0] != "lock")


def own_programs(case: Case) -> dict[str, str]:
    """By key, the paths of the programs that its commands start, where hilbench does not push those."""
    if case.settings.hooks.before_case:  # which may build another for each case
        return {}
    programs = {}
    for name, stream in case.settings.running().items():
        path = _first_word(stream.workload.run or "")
        if path.startswith("/") or ("/" in path and not stream.workload.files):
            programs[f"streams.{name}.program" if name else "workload.program"] = path
    return programs


def _first_word(line: str) -> str:
    """After any variables that the line sets."""
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        return next((word for word in words if not re.match(r"\w+=", word)), "")
    except ValueError:  # an open quote, which the shell will report
        return ""


def program_digests(target: Target, cases: Sequence[Case]) -> dict[str, str]:
    """By path, for those of `own_programs` that the device can read."""
    paths = set() if target.emulated else {path for case in cases for path in own_programs(case).values()}
    answers = {path: target.run(("sh", "-c", _DIGEST_OF_FILE, path), 120).stdout for path in paths}
    return {path: found[0] for path, text in answers.items() if (found := re.match("[0-9a-f]{64}", text))}


def check_same_programs(earlier: Run, target: Target, cases: Sequence[Case]) -> None:
    """A program that has no digest, then or now, tells nothing."""
    now, programs = program_digests(target, cases), {case.id: own_programs(case) for case in cases}
    for stored in (case for case in _finished_or_begun(earlier) if case.device.address == target.address):
        for key, path in programs.get(stored.id.partition(".")[0], {}).items():
            if path in now and stored.file_sha256.get(key, now[path]) != now[path]:
                raise InputError(
                    f"{earlier.path} cannot be resumed: it was made with another {key} ({path} on {target.address})"
                )


def serial_digest(target: Target) -> str | None:
    """Tells two phones of one model apart. Run folders are passed around, so they do not hold the number."""
    sources = (
        Command("getprop", "ro.serialno"),
        Command("strings", "/sys/firmware/devicetree/base/serial-number"),
        Read("/etc/machine-id"),
    )
    serial = next(filter(None, (result.value for result in target.apply(sources))), None)
    return serial and hashlib.sha256(serial.encode()).hexdigest()[:12]


def check_same_devices(earlier: Run, devices: Sequence[Mapping[str, Any]]) -> None:
    known = {device.get("address"): device for device in earlier.manifest.devices}
    for now in devices:
        if changes := list(_changed_facts(known[now["address"]], now)):
            raise InputError(
                f"{earlier.path} cannot be resumed: {now['address']} is not the device that it was, "
                f"or has been updated: {'; '.join(changes)}"
            )


def _changed_facts(then: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    """What was not found, then or now, tells nothing."""
    for key, name in _DEVICE_FACTS.items():
        if then.get(key) and now.get(key) and then[key] != now[key]:
            yield f"its {name} was {then[key]}, and is {now[key]}"
