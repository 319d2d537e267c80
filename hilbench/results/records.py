"""What a run folder holds. These models are the stored format: add fields, never rename or remove one."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from hilbench.results.prediction import Prediction
from hilbench.results.settings import CaseSettings, StoredWorkload
from hilbench.vocabulary import Fallback

FORMAT = 1
CALIBRATION = "calibrate"  # the experiment whose answer a calibration's folder holds
IMPORTED = "imported"  # the address of a case that was read from a log

Status = Literal["valid", "suspect", "failed", "skipped"]
Severity = Literal["note", "suspect", "failed"]
Check = Literal["verified", "violated", "unobserved"]
TimeSource = Literal["samples", "launches", "program"]
TailCauseKind = Literal[
    "preempted",
    "queued",
    "page-faults",
    "major-faults",
    "changed-core",
    "slower-core",
    "core",
    "lower-clock",
    "heat",
    "after-prompt",
    "late-position",
    "one-request",
]


class Record(BaseModel):
    # Keys from a later release are kept, so that opening and saving a run loses nothing.
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class Finding(Record):
    code: str
    message: str
    severity: Severity = "note"
    advice: str = ""
    evidence: dict[str, Any] = {}


class Latency(Record):
    """Milliseconds per call. `source` says whose figures these are; an unbounded interval end is null."""

    n: int | None = None
    min: float | None = None
    mean: float | None = None
    max: float | None = None
    p50: float | None = None
    p95: float | None = None
    p99: float | None = None
    stdev: float | None = None
    intervals: dict[str, tuple[float | None, float | None]] = {}
    effective_n: dict[str, int] = {}  # by percentile: how many independent calls would tell as much
    outliers: int | None = None
    source: TimeSource | None = None

    @property
    def typical(self) -> float | None:
        """P50, or the mean where a program gives none."""
        return self.mean if self.p50 is None else self.p50


class TailCause(Record):
    """A trait that goes together with slowness: `slow_with` of the `slow` slowest calls have it."""

    kind: TailCauseKind
    description: str
    slow: int
    slow_with: int
    typical: int
    typical_with: int
    p_value: float


class Tail(Record):
    """What sets the slow calls apart. The counts are of readings, each of one call or of several short ones."""

    verdict: Literal["associated", "no-cause", "too-few", "short"]
    causes: list[TailCause] = []
    slow: int = 0
    readings: int = 0
    calls_per_reading: float = 1.0
    thinned: bool = False  # the readings are a random part of a long run
    unobserved: list[str] = []


class Tokens(Record):
    """Of a decoder's requests. The lengths are those of the median request."""

    prompt_tokens: int
    generated_tokens: int
    first_ms: Latency  # from when the request was due
    next_ms: Latency  # between two tokens
    prefill_per_s: float | None = None
    decode_per_s: float | None = None
    tail: Tail | None = None  # of `next_ms`


class Startup(Record):
    init: float | None = None
    first: float | None = None


class Placement(Record):
    """Where the model ran. `operators` counts them by the delegate, provider or device that took them."""

    fallback: Fallback = "unknown"
    delegate: str | None = None
    delegated_share: float | None = None
    partitions: int | None = None
    operators: dict[str, int] = {}
    unsupported: list[str] = []
    unused_delegates: list[str] = []
    accelerators: list[str] = []
    evidence: list[str] = []


class Layer(Record):
    name: str
    op: str | None = None
    unit: str | None = None
    time_ms: float | None = None
    transfer_ms: float | None = None
    cycles: int | None = None


class Accuracy(Record):
    """Outputs against the fp32 CPU reference, and against labels where there are some."""

    max_error: float | None = None
    cosine: float | None = None
    top_k_agreement: float | None = None
    non_finite: int | None = None
    label_accuracy: float | None = None
    reference_label_accuracy: float | None = None
    score: float | None = None  # by the user's own metric
    compared: str | None = None  # if not all of the outputs: "without padding", or how they were pooled
    inputs: list[dict[str, Any]] = []


class LockRecord(Record):
    """`mode` is how firm the lock is: a floor can be exceeded, and a request cannot be read back."""

    clock: str
    requested: str
    mode: Literal["pin", "range", "floor", "governor", "requested"] = "pin"
    min_hz: int | None = None
    max_hz: int | None = None
    governor: str | None = None
    applied: bool = True
    note: str | None = None


class Checks(Record):
    clocks: Check = "unobserved"
    heat: Check = "unobserved"
    placement: Check = "unobserved"


class FedInput(Record):
    """One input of the model, as the first example has it."""

    name: str
    type: str
    shape: list[int]
    source: Literal["file", "scenario", "state", "made up"]
    content: str
    set_to_one: list[str] = []  # its open dimensions that nothing gave a size


class FedInputs(Record):
    examples: int  # that the timed calls went through
    tensors: list[FedInput]


class Energy(Record):
    source: str
    mean_w: float
    per_inference_mj: float | None = None
    per_token_mj: float | None = None  # for each generated one, with its share of the prompt
    reliable: bool = True
    rails_w: dict[str, float] = {}


class ExpectationResult(Record):
    metric: str
    bound: str
    value: float | str | None = None
    verdict: Literal["met", "missed", "inconclusive"]
    reason: str | None = None


class DeviceRecord(Record):
    address: str
    emulated: bool = False
    model: str | None = None
    soc: str | None = None

    @property
    def is_imported(self) -> bool:
        return self.address == IMPORTED


class EarlierAttempt(Record):
    """An earlier try at a case, kept when it was repeated."""

    attempt: int
    status: Status
    latency_ms: Latency
    findings: list[Finding]


class Pacing(Record):
    """Calls that arrived on a schedule. Their latency counts from the scheduled time."""

    rate_hz: float
    achieved_hz: float
    service_ms: Latency  # without the wait
    deadline_ms: float | None = None
    misses: int | None = None
    longest_streak: int | None = None


class StreamResult(Record):
    """One of several workloads in a case. Its place in the list is its `stream` in samples.csv."""

    name: str
    latency_ms: Latency = Latency()
    tokens: Tokens | None = None
    throughput_per_s: float | None = None
    pacing: Pacing | None = None
    startup_ms: Startup = Startup()
    placement: Placement = Placement()


class Series(Record):
    name: str
    x: list[float] | list[str]
    y: list[float | None]
    style: Literal["line", "points", "bars"] = "line"


class Chart(Record):
    """`x_marks` and `y_marks` are labelled lines across it."""

    title: str
    x_label: str
    y_label: str
    series: list[Series]
    x_marks: dict[str, float] = {}
    y_marks: dict[str, float] = {}


class Answer(Record):
    """What an experiment found. `passed` is None where it sets no limit, or is inconclusive."""

    experiment: str
    sentence: str
    passed: bool | None = None
    inconclusive: bool = False  # it sets a limit, and could not be judged
    cases: list[str] = []
    evidence: dict[str, Any] = {}
    charts: list[Chart] = []


class CaseResult(Record):
    id: str
    name: str
    params: dict[str, Any] = {}
    device: DeviceRecord
    status: Status
    findings: list[Finding] = []
    checks: Checks = Checks()
    latency_ms: Latency = Latency()
    latency_per_item_ms: Latency | None = None
    tail: Tail | None = None
    tokens: Tokens | None = None  # of several streams, those of the first that generates
    throughput_per_s: float | None = None
    startup_ms: Startup = Startup()
    cold_startup_ms: Startup | None = None
    inputs: FedInputs | None = None
    real_time_factor: float | None = None
    placement: Placement = Placement()
    layers: list[Layer] = []
    accuracy: Accuracy | None = None
    prediction: Prediction | None = None
    no_prediction: str | None = None  # why a profile could not predict it
    peak_memory_mb: float | None = None
    energy: Energy | None = None
    metrics: dict[str, float] = {}
    expectations: list[ExpectationResult] = []
    locks: list[LockRecord] = []
    telemetry: dict[str, dict[str, float]] = {}
    conditions: dict[str, Any] = {}
    software: dict[str, Any] = {}
    settings: CaseSettings = {}
    file_sha256: dict[str, str] = {}  # of the host's files, by the key of the settings that names them
    pacing: Pacing | None = None
    streams: list[StreamResult] = []
    trace: str | None = None  # a file in the case's folder
    experiment: dict[str, Any] = {}  # what the scenario's experiment saw in this case
    warmup: int | None = None
    threads: int | None = None  # that the runtime used on the CPU
    rounds: int = 1
    by_round: dict[str, list[float | None]] = {}  # each round's value of the figures that are compared
    attempt: int = 1
    earlier_attempts: list[EarlierAttempt] = []

    @property
    def workload(self) -> StoredWorkload:
        return self.settings.get("workload", {})

    @property
    def batch(self) -> int:
        return self.workload.get("batch", 1)

    @property
    def service_ms(self) -> Latency:
        """The calls alone: a paced case's `latency_ms` includes their time in the queue."""
        return self.pacing.service_ms if self.pacing else self.latency_ms

    def finding(self, code: str) -> Finding | None:
        return next((item for item in self.findings if item.code == code), None)


class Manifest(Record):
    """`run.json`. `cases` lists the ids of every planned case, finished or not, in order."""

    format: int = FORMAT
    hilbench: str
    name: str
    created: str
    cases: list[str] = []
    devices: list[dict[str, Any]] = []
    host: dict[str, str] = {}
    fingerprint: str | None = None
    shared: bool = False  # identical devices shared the cases between them
    shard: tuple[int, int] | None = None  # I of N
    answers: list[Answer] = []
    missing_shards: list[int] = []  # of a merged run

    @property
    def is_calibration(self) -> bool:
        return any(answer.experiment == CALIBRATION for answer in self.answers)
