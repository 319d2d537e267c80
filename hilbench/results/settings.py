"""A case's `settings`, as they are stored: the scenario's own, in JSON, after the sweep and the defaults.

Only the keys that are read back are named. The others are kept as they are, whichever release wrote them.
"""

from typing import Any

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict  # pydantic takes typing's own only from Python 3.12

keeps_other_keys = with_config(ConfigDict(extra="allow"))


@keeps_other_keys
class StoredWorkload(TypedDict, total=False):
    runtime: str
    model: str | None  # a path on the host that measured it; in an imported case, what the log calls it
    batch: int
    shape: Any
    audio_duration: float
    prompt_tokens: int
    generated_tokens: int
    backend: str | None
    accelerator: str
    delegate: str
    precision: str
    threads: int
    priority: str
    scheduler: dict[str, Any]


@keeps_other_keys
class StoredLoad(TypedDict, total=False):
    rate: float
    arrivals: str
    phase: str
    max_misses: float


@keeps_other_keys
class StoredStream(TypedDict):
    workload: StoredWorkload
    load: StoredLoad


@keeps_other_keys
class CaseSettings(TypedDict, total=False):
    workload: StoredWorkload  # of several streams, the first one's
    streams: dict[str, StoredStream]
    alone: str
    pipeline: str
    lock: dict[str, Any]
    qos: dict[str, Any]
    load: StoredLoad
    expect: dict[str, Any]
    allow: list[str]
    deny: list[str]
