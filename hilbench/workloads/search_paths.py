"""Letting a program on the device find the shared libraries that were pushed for it."""

from hilbench.scenario.workload import Workload

HEXAGON_FOLDERS = ("/vendor/lib/rfsa/adsp", "/vendor/dsp/cdsp", "/system/lib/rfsa/adsp", "/dsp")


def environment(workload: Workload, folder: str) -> dict[str, str]:
    """The workload's `env`. `folder` is searched only if the workload brought something to put there."""
    return with_folder(workload, folder) if workload.files or workload.delegate else dict(workload.env)


def with_folder(workload: Workload, folder: str) -> dict[str, str]:
    """The workload's `env`, with `folder`, where its `files` are, in front of the search paths."""
    folders = [folder, *(f"{folder}/{path.name}" for path in workload.files if path.is_dir())]
    libraries = ":".join(filter(None, [*folders, workload.env.get("LD_LIBRARY_PATH")]))
    hexagon = ";".join([*folders, workload.env.get("ADSP_LIBRARY_PATH") or ";".join(HEXAGON_FOLDERS)])
    return workload.env | {"LD_LIBRARY_PATH": libraries, "ADSP_LIBRARY_PATH": hexagon}
