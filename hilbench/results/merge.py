"""Several run folders as one: the shards of a scenario, or runs on different devices."""

import contextlib
import itertools
import json
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from hilbench.errors import InputError
from hilbench.inputs.text import MIB, read_text
from hilbench.results.folder import CASE, OUTPUT, RESOLVED, Run, RunFolder, id_on_device, load_run, writing
from hilbench.results.records import Answer, CaseResult, Manifest

NewIds = Mapping[str, str]  # for one run: from a case's id there to its id in the merged run


def merge_runs(runs: Sequence[Run], output: Path) -> Run:
    """The runs are copied and left as they are. If this fails, `output` holds no run."""
    if not runs:
        raise InputError("name the runs to merge")
    RunFolder.check_unused(output)
    for run in runs:
        if output.resolve().is_relative_to((run.path / "cases").resolve()):
            raise InputError(f"{output} lies among the cases of {run.path}; name another folder")
    _check_shards(runs)
    runs = sorted(runs, key=lambda run: run.manifest.shard or (0, 0))
    new_ids, folder = _new_ids(runs), RunFolder(output)
    try:
        for run, ids in zip(runs, new_ids, strict=True):
            for case in run.cases:
                _copy_case(run.case_folder(case), folder, case.model_copy(update={"id": ids[case.id]}))
        _join_resolved(runs, new_ids, folder)
        folder.write_manifest(_manifest(runs, new_ids))
    except BaseException:
        shutil.rmtree(output / "cases", ignore_errors=True)
        with contextlib.suppress(OSError):
            (output / RESOLVED).unlink()
        raise
    return load_run(output)


def _copy_case(source: Path, folder: RunFolder, case: CaseResult) -> None:
    target = folder.case_folder(case.id)
    with writing(target):
        target.mkdir(parents=True)
        for file in source.iterdir():
            # A link in a downloaded folder could lead to any file of this host.
            if file.is_symlink() or not file.is_file() or file.name == CASE:
                continue
            if file.name == OUTPUT:  # an earlier release left secrets in it
                folder.write_output(case.id, read_text(file, 1024 * MIB))
            else:
                shutil.copyfile(file, target / file.name)
    folder.write_case(case)


def _shards_lacking(manifest: Manifest) -> set[int]:
    """Of a shard, all the others. Empty for a whole run."""
    if not manifest.shard:
        return set(manifest.missing_shards)
    index, count = manifest.shard
    return set(range(1, count + 1)) - {index}


def _check_shards(runs: Sequence[Run]) -> None:
    parts = [run for run in runs if _shards_lacking(run.manifest)]
    for one, other in itertools.combinations(parts, 2):
        if one.manifest.name != other.manifest.name:
            continue
        if one.manifest.fingerprint != other.manifest.fingerprint:
            raise InputError(f"{one.path} and {other.path} are shards of different scenarios or model files")
        counts = [run.manifest.shard[1] for run in (one, other) if run.manifest.shard]
        if len(set(counts)) > 1:
            raise InputError(
                f"{one.path} is one of {counts[0]} shards, but {other.path} is one of {counts[1]}"
            )


def _absent_shards(runs: Sequence[Run]) -> list[int]:
    """Those that every part of a scenario lacks. A part is a shard, or an earlier merge that missed some."""
    absent: dict[str, set[int]] = {}
    for manifest in (run.manifest for run in runs):
        if lacking := _shards_lacking(manifest):
            absent[manifest.name] = absent.get(manifest.name, lacking) & lacking
    return sorted(set().union(*absent.values()))


def _new_ids(runs: Sequence[Run]) -> list[NewIds]:
    """An id stays unless several runs have it. Then the device tells them apart."""
    uses = Counter(case_id for run in runs for case_id in run.manifest.cases)
    owners: dict[str, Run] = {}
    new_ids: list[NewIds] = []
    for run in runs:
        addresses = {case.id: case.device.address for case in run.cases}
        usual = str(run.manifest.devices[0].get("address")) if run.manifest.devices else ""
        ids = {}
        for case_id in run.manifest.cases:
            address = addresses.get(case_id, usual)
            ids[case_id] = id_on_device(case_id, address) if uses[case_id] > 1 else case_id
            if ids[case_id] in owners:
                raise InputError(
                    f"{owners[ids[case_id]].path} and {run.path} both have the case {case_id} on {address}. "
                    "For a case that was measured twice, use `hilbench compare` or `hilbench history`"
                )
            owners[ids[case_id]] = run
        new_ids.append(ids)
    return new_ids


def _in_order(runs: Sequence[Run], lists: Sequence[Sequence[Any]]) -> list[Any]:
    """Shards are dealt their cases in turn, so taking them in turn gives the scenario's order."""
    dealt = all(run.manifest.shard for run in runs)
    rows = itertools.zip_longest(*lists) if dealt else lists
    return [item for row in rows for item in row if item is not None]


def _manifest(runs: Sequence[Run], new_ids: Sequence[NewIds]) -> Manifest:
    manifests = [run.manifest for run in runs]
    devices = {json.dumps(device, sort_keys=True): device for each in manifests for device in each.devices}
    answers: list[Answer] = [
        answer.model_copy(update={"cases": [ids.get(case_id, case_id) for case_id in answer.cases]})
        for each, ids in zip(manifests, new_ids, strict=True)
        for answer in each.answers
    ]
    fingerprints = {each.fingerprint for each in manifests}
    return manifests[0].model_copy(
        update={
            "name": " + ".join(dict.fromkeys(each.name for each in manifests)),
            "created": min(each.created for each in manifests),
            "cases": _in_order(runs, [list(ids.values()) for ids in new_ids]),
            "devices": list(devices.values()),
            "fingerprint": fingerprints.pop() if len(fingerprints) == 1 else None,
            "shard": None,
            "answers": answers,
            "missing_shards": _absent_shards(runs),
        }
    )


def _join_resolved(runs: Sequence[Run], new_ids: Sequence[NewIds], folder: RunFolder) -> None:
    scenarios, cases = [], []
    for run, ids in zip(runs, new_ids, strict=True):
        path = run.path / RESOLVED
        if not path.exists():
            continue
        try:
            data = yaml.load(read_text(path, 256 * MIB), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            scenarios.append(data["scenario"])
            cases.append([case | {"id": ids.get(case["id"], case["id"])} for case in data["cases"]])
        except (yaml.YAMLError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged: it needs a `scenario`, and `cases` with an `id` each"
            ) from error
    if scenarios:
        scenario = scenarios[0] if all(each == scenarios[0] for each in scenarios) else scenarios
        folder.write_resolved(scenario, list({case["id"]: case for case in _in_order(runs, cases)}.values()))
