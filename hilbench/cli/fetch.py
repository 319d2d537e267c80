"""`hilbench fetch`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from hilbench import api
from hilbench.addresses import EMULATED
from hilbench.cli import new_app
from hilbench.cli.options import AcceptLicensesOption, DeviceOption, JsonOption, names_in
from hilbench.cli.output import print_json, say
from hilbench.cli.progress import DownloadDisplay
from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.libraries import downloads
from hilbench.libraries.artifacts import Artifact
from hilbench.libraries.cache import cache_folder
from hilbench.libraries.platforms import ARCHITECTURES, BY_ABI, Libc, Platform
from hilbench.results.labels import printable
from hilbench.results.records import FORMAT
from hilbench.scenario.workload import Version
from hilbench.vocabulary import UNITS
from hilbench.workloads import built_in_runtimes, runtime_named
from hilbench.workloads.base import Runtime
from hilbench.workloads.catalogue import Need, catalogue, has_backend, has_downloads, supply
from hilbench.workloads.platform import platform_of

app = new_app()

_USUAL_ABI = "arm64-v8a"
_ANY_SNAPDRAGON = "qualcomm"
_A_SOC_OF_EACH_MAKER = (_ANY_SNAPDRAGON, "MT6991", "Tensor G5")  # to know a file for any NPU
_LINUX = "linux-"
_ARCHIVES = (".aar", ".whl", ".zip", ".tar.gz", ".tgz")
_ABIS: dict[str, tuple[str, Libc]] = {
    **{each.android_abi: (each.android_abi, "bionic") for each in ARCHITECTURES},
    **{_LINUX + each.name: (each.android_abi, "glibc") for each in ARCHITECTURES},
}


@app.command("fetch")
def fetch(
    runtimes: Annotated[
        list[str] | None, typer.Argument(metavar="RUNTIME", help="Default: all that have downloads.")
    ] = None,
    device: DeviceOption = None,
    abi: Annotated[
        str | None,
        typer.Option(
            "--abi", metavar="ABI", help=f"An Android ABI, or such as linux-aarch64. Default: {_USUAL_ABI}."
        ),
    ] = None,
    soc: Annotated[
        str | None,
        typer.Option(
            "--soc", metavar="SOC", help=f"For the NPU: such as SM8650, or `{_ANY_SNAPDRAGON}` for any."
        ),
    ] = None,
    backends: Annotated[
        list[str] | None,
        typer.Option(
            "--backend", metavar="cpu,gpu,npu", help="Only for these, or for another such as nnapi."
        ),
    ] = None,
    versions: Annotated[
        list[str] | None,
        typer.Option("--versions", metavar="NAME=VERSION", help="As a scenario's `versions`."),
    ] = None,
    at_hand: Annotated[
        list[Path] | None,
        typer.Option(
            "--from", metavar="FILE", help="Take this archive, or those in this folder. Downloads nothing."
        ),
    ] = None,
    accept_licenses: AcceptLicensesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Put the runtimes' libraries into the cache ahead of time, or from files at hand.

    ```
    hilbench fetch -d 1A2B3C
    hilbench fetch litert --abi arm64-v8a --soc SM8650
    hilbench fetch --from qnn-runtime-2.50.0.aar
    ```
    """
    if device and (abi or soc):
        raise InputError("-d takes the ABI and the SoC from the device: leave out --abi and --soc")
    if at_hand and versions:
        raise InputError("--from takes the version from the file: leave out --versions")
    chosen = _runtimes(runtimes or [])
    if device:
        platforms = [_platform_at(device)]
    elif at_hand:
        socs = [soc] if soc else _A_SOC_OF_EACH_MAKER
        platforms = [_platform_named(name, each) for name in ([abi] if abi else _ABIS) for each in socs]
    else:
        platforms = [_platform_named(abi or _USUAL_ABI, soc)]
    pairs = _with_backends(chosen, names_in(backends) or UNITS)
    needs = [Need(runtime, backend, platform) for platform in platforms for runtime, backend in pairs]
    if at_hand:
        stored, failures = _supply(at_hand, needs)
    else:
        stored, failures = _download(needs, _versions(versions or []), accept_licenses)
        if not (device or soc):
            say("For an NPU's libraries, add --soc or -d.")
    _show(stored, as_json)
    if failures:
        raise InputError("\n".join(map(printable, failures)))


def _runtimes(names: Sequence[str]) -> list[Runtime]:
    with_downloads = list(filter(has_downloads, built_in_runtimes()))
    named = list(map(runtime_named, dict.fromkeys(names)))
    for runtime in named:
        if not has_downloads(runtime):
            others = ", ".join(each.name for each in with_downloads)
            raise InputError(
                f"nothing is published for {runtime.name}. These runtimes have downloads: {others}"
            )
    return named or with_downloads


def _with_backends(runtimes: Sequence[Runtime], backends: Sequence[str]) -> list[tuple[Runtime, str]]:
    pairs = [
        (runtime, backend) for runtime in runtimes for backend in backends if has_backend(runtime, backend)
    ]
    if strangers := sorted(set(backends) - {backend for _, backend in pairs}):
        raise InputError(unknown("backend", strangers[0], UNITS))
    return pairs


def _versions(words: Sequence[str]) -> dict[str, str]:
    pairs = {name.lower(): version for name, _, version in (word.partition("=") for word in words)}
    try:
        return TypeAdapter(dict[str, Version]).validate_python(pairs)
    except ValidationError as error:
        raise InputError(
            f"--versions takes NAME=VERSION, such as litert=2.2.0, not {' '.join(words)}"
        ) from error


def _platform_at(address: str) -> Platform:
    if address.startswith(EMULATED):
        raise InputError("an emulated device runs no libraries: name an ABI with --abi")
    with api.discovered(address) as (target, _):
        return platform_of(target)


def _platform_named(abi: str, soc: str | None) -> Platform:
    if abi not in _ABIS:
        raise InputError(f"unknown ABI '{abi}'. Valid names: {', '.join(_ABIS)}")
    android_abi, libc = _ABIS[abi]
    return Platform(BY_ABI[android_abi], libc, soc)


def _download(
    needs: Sequence[Need], versions: dict[str, str], accepted: bool
) -> tuple[list[Artifact], list[str]]:
    """What is in the cache afterwards, and what went wrong."""
    listed, platform = catalogue(needs, versions), needs[0].platform
    say(f"For {platform}{f' with {platform.soc}' if platform.soc else ''}:")
    for need, reason in listed.unpublished.items():
        say(f"Nothing for {need.runtime.name} on {need.backend}: {reason}")
    failures = [] if listed.artifacts else [f"nothing of that is published for {platform}"]
    with DownloadDisplay() as display:
        try:
            warnings = downloads.obtain(
                listed.artifacts,
                lambda question: accepted or display.confirm(question),
                lambda artifact, *sizes: display.downloading(str(artifact), *sizes),
            )
        except downloads.DownloadError as error:
            warnings, failures = [], [str(error)]
    for warning in warnings:
        say(warning)
    stored = []
    for artifact in filter(downloads.is_cached, listed.artifacts):
        try:
            downloads.files(artifact)  # so that an archive without them shows here, and not in the lab
            stored.append(artifact)
        except InputError as error:
            failures.append(str(error))
    return stored, failures


def _supply(paths: Sequence[Path], needs: Sequence[Need]) -> tuple[list[Artifact], list[str]]:
    """One wrong file does not keep the others out."""
    stored, failures = [], []
    for file in [file for path in paths for file in _archives_at(path)]:
        try:
            stored.append(artifact := supply(file, needs))
        except InputError as error:
            failures.append(str(error))
            continue
        if artifact not in catalogue(needs, {}).artifacts:
            say(
                f'{artifact} is not the usual version. To use it: versions: {{{artifact.name}: "{artifact.version}"}}'
            )
        if not artifact.sha256:
            say(f"{artifact} has no pin to verify it by, so it is taken as it is.")
    return stored, failures


def _archives_at(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path}: no such file or folder")
    files = [
        file
        for file in sorted(path.rglob("[!.]*"))
        if file.name.lower().endswith(_ARCHIVES) and file.is_file()
    ]
    if not files:
        raise InputError(f"{path} has no archive ({', '.join(_ARCHIVES)})")
    return files


def _show(stored: Sequence[Artifact], as_json: bool) -> None:
    rows = [
        {
            "name": each.name,
            "version": each.version,
            "sha256": downloads.archive_sha256(each),
            "address": downloads.address(each),
        }
        for each in {each.path: each for each in stored}.values()
    ]
    if as_json:
        print_json({"format": FORMAT, "cache": str(cache_folder()), "libraries": rows})
    elif rows:
        print(printable(f"In {cache_folder()}:"))
        for row in rows:
            print(printable("  {name} {version}  SHA-256 {sha256}".format_map(row)))
