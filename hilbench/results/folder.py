"""The run folder. Every file but the streamed ones is replaced atomically, so a crash damages nothing."""

import contextlib
import csv
import errno
import hashlib
import os
import platform
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from hilbench import __version__
from hilbench.errors import InputError
from hilbench.inputs.secrets import masked, masked_params, without_secrets
from hilbench.inputs.text import MIB, decode, read_bytes
from hilbench.results.labels import one_line
from hilbench.results.records import FORMAT, CaseResult, Manifest
from hilbench.results.samples import (
    COUNTER_COLUMNS,
    SAMPLE_COLUMNS,
    SAMPLES,
    TELEMETRY,
    TELEMETRY_COLUMNS,
    Samples,
    checked_samples,
)
from hilbench.results.tokens import checked_tokens

MANIFEST, RESOLVED, CASE, OUTPUT = "run.json", "resolved.yaml", "case.json", "output.txt"
DEFAULT_PARENT = Path("reports")

_MOST_SAMPLES_AT_HAND = 5000  # of a case: they are parsed only once, and take no more memory than its record

R = TypeVar("R", bound=BaseModel)


@dataclass(frozen=True)
class Run:
    """A run as it stands on disk: `cases` has the finished ones, in order.

    A case whose files are damaged counts as unfinished, and `damaged` says by its id what is wrong.
    """

    path: Path
    manifest: Manifest
    cases: list[CaseResult]
    damaged: Mapping[str, str] = field(default_factory=dict)
    samples_at_hand: Mapping[str, Samples] = field(default_factory=dict, compare=False, repr=False)

    def case_folder(self, case: CaseResult) -> Path:
        return RunFolder(self.path).case_folder(case.id)

    @property
    def unfinished(self) -> int:
        return len(self.manifest.cases) - len(self.cases)

    @property
    def gaps(self) -> list[str]:
        """A sentence for each thing that it was meant to hold and does not."""
        failed = [device for device in self.manifest.devices if device.get("error")]
        found = [one_line(f"{device.get('address')} dropped out: {device['error']}") for device in failed]
        found += [one_line(f"A case is left out: {cause}.") for cause in self.damaged.values()]
        if self.unfinished:
            found.append(f"Unfinished cases: {self.unfinished}. The same command with `--resume` goes on.")
        if shards := self.manifest.missing_shards:
            found.append(f"Missing shards: {', '.join(map(str, shards))}. Their cases are not in this run.")
        return found


def new_manifest(name: str, case_ids: Sequence[str], **more: Any) -> Manifest:
    return Manifest(
        hilbench=__version__,
        name=name,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        cases=list(case_ids),
        host={"system": platform.platform(), "python": platform.python_version()},
        **more,
    )


def id_on_device(case_id: str, address: str) -> str:
    """For a run in which several devices measure the same case."""
    return f"{case_id}.{hashlib.sha256(address.encode()).hexdigest()[:6]}"


def load_run(path: str | Path) -> Run:
    folder = RunFolder(Path(path).parent if Path(path).name == MANIFEST else Path(path))
    return load_cases(folder, folder.read_manifest())


def load_cases(folder: "RunFolder", manifest: Manifest) -> Run:
    cases, damaged, at_hand = [], {}, {}
    for case_id in manifest.cases:
        case_folder = folder.case_folder(case_id)
        if not (record := case_folder / CASE).exists():
            continue
        try:
            case = _read(CaseResult, record)
            if case.id != case_id:
                raise InputError(f"{record} is damaged: it holds another case, '{case.id}'")
            samples = checked_samples(case_folder / SAMPLES, case)
            checked_tokens(case_folder, case)
        except InputError as error:
            damaged[case_id] = str(error)
            continue
        cases.append(masked_case(case))  # earlier releases stored secrets
        if 0 < len(samples) <= _MOST_SAMPLES_AT_HAND:
            at_hand[case_id] = samples
    return Run(folder.path, manifest, cases, damaged, at_hand)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def write_atomically(path: Path, content: str | bytes) -> None:
    draft = path.with_name(f".{path.name}.part")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content if isinstance(content, bytes) else content.encode(errors="replace"))
            sync(draft)
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Without this, a power cut can leave a file that has its name and not its content."""
    with path.open("ab") as file:  # Windows syncs only what is open for writing
        try:
            os.fsync(file.fileno())
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network file systems cannot
                raise


class GrowingCsv:
    """A CSV file that grows as rows arrive. Each is padded or cut to the columns that the file has."""

    def __init__(self, path: Path, columns: Sequence[str], afresh: bool) -> None:
        self._path = path
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("w" if afresh else "a", encoding="utf-8", newline="")
            with path.open(encoding="utf-8", newline="") as written:
                # A case that an earlier release began has fewer columns.
                self._width = len(next(csv.reader(written), None) or columns)
        self._writer = csv.writer(self._file, lineterminator="\n")
        if afresh:
            self.add([columns])

    def add(self, rows: Iterable[Sequence[object]]) -> None:
        with writing(self._path):
            width, blanks = self._width, (None,) * self._width
            self._writer.writerows(row if len(row) == width else (*row, *blanks)[:width] for row in rows)

    def close(self) -> None:
        with writing(self._path):
            self._file.close()


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @staticmethod
    def check_unused(path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; -o names the run's folder")
        if any((path / name).exists() for name in (MANIFEST, "cases", RESOLVED)):
            raise InputError(f"{path} already holds a run. Name another folder, or go on with `--resume`")

    @classmethod
    def create(cls, path: Path | None, manifest: Manifest) -> "RunFolder":
        """At `path`, or in a new folder under `reports/`."""
        if path is not None:
            cls.check_unused(path)
        folder = cls(path or _new_folder(manifest.name))
        folder.write_manifest(manifest)
        return folder

    def write_manifest(self, manifest: Manifest) -> None:
        manifest = manifest.model_copy(update={"devices": masked(manifest.devices)})
        write_atomically(self.path / MANIFEST, manifest.model_dump_json(indent=2) + "\n")

    def read_manifest(self) -> Manifest:
        if not (path := self.path / MANIFEST).is_file():
            raise InputError(f"{self.path} is not a run folder: it has no {MANIFEST}")
        return _read(Manifest, path)

    def write_resolved(self, scenario: object, cases: Sequence[dict[str, Any]]) -> None:
        """The scenario as written, and each case's `id`, `params` and `settings`."""
        resolved = masked({"format": FORMAT, "scenario": scenario, "cases": list(cases)})
        dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
        text = yaml.dump(resolved, Dumper=dumper, sort_keys=False, allow_unicode=True)
        write_atomically(self.path / RESOLVED, text)

    def case_folder(self, case_id: str) -> Path:
        if not re.fullmatch(r"\w[\w.-]*", case_id):
            raise InputError(f"{self.path}: '{case_id}' is not a case id")
        return self.path.joinpath("cases", case_id)

    def samples_table(self, case_id: str, round_number: int = 1, counted: bool = False) -> GrowingCsv:
        columns = [*SAMPLE_COLUMNS, *(COUNTER_COLUMNS if counted else ())]
        return GrowingCsv(self.case_folder(case_id) / SAMPLES, columns, round_number == 1)

    def telemetry_table(self, case_id: str, columns: Sequence[str], round_number: int = 1) -> GrowingCsv:
        header = [*TELEMETRY_COLUMNS, *columns]
        return GrowingCsv(self.case_folder(case_id) / TELEMETRY, header, round_number == 1)

    def write_output(self, case_id: str, output: str) -> None:
        if output:
            write_atomically(self.case_folder(case_id) / OUTPUT, without_secrets(output))

    def write_case(self, case: CaseResult) -> None:
        """Last of a case's files, once the others are on the disk: it marks the case as finished."""
        folder = self.case_folder(case.id)
        with writing(folder):
            for file in filter(Path.is_file, folder.glob("*")):
                sync(file)
        write_atomically(folder / CASE, masked_case(case).model_dump_json(indent=2) + "\n")


def _has_variables(case: CaseResult) -> bool:
    streams = case.settings.get("streams", {}).values()
    return any(workload.get("env") for workload in (case.workload, *(each["workload"] for each in streams)))


def masked_case(case: CaseResult) -> CaseResult:
    if not _has_variables(case):
        return case
    settings = masked(case.settings)  # first, since it finds the secrets that the rest may repeat
    findings = [
        item.model_copy(
            update={"message": without_secrets(item.message), **masked({"evidence": item.evidence})}
        )
        for item in case.findings
    ]
    return case.model_copy(
        update={"settings": settings, "params": masked_params(case.params), "findings": findings}
    )


def _new_folder(name: str) -> Path:
    label = re.sub(r"[^\w-]+", "-", name)[:60].strip("-") or "run"
    stem, attempt = f"{datetime.now():%Y%m%d-%H%M%S}-{label}", 1
    with writing(DEFAULT_PARENT):
        DEFAULT_PARENT.mkdir(exist_ok=True)
        while True:
            path = DEFAULT_PARENT / (stem if attempt == 1 else f"{stem}-{attempt}")
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                return path
            attempt += 1


def _read(record: type[R], path: Path) -> R:
    content = read_bytes(path, 256 * MIB)
    # As hilbench wrote it, it needs no look at its encoding, which takes longer than parsing it.
    is_as_written = content.isascii() and content.startswith(b"{\n")
    if is_as_written and record is not Manifest:
        with contextlib.suppress(ValidationError):  # the longer way says better what is wrong
            return record.model_validate_json(content)
    try:
        data = from_json(content if is_as_written else decode(content))
        if record is Manifest and isinstance(data, dict) and data.get("format") != FORMAT:
            raise InputError(f"{path} has format {data.get('format')}; this hilbench reads format {FORMAT}")
        return record.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from error
