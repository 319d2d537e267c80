"""Perfetto's protobuf, a packet at a time, so that a long or cut-off trace can be read."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from hilbench.errors import InputError, MissingExtraError
from hilbench.tracing.events import Collector, Fields

PACKET_TAG = 0x0A
_POLLED = "polling"
_FTRACE_NAMES = {
    "print": "tracing_mark_write",
    "kgsl_gpu_frequency": "gpu_frequency",
    "kgsl_adreno_cmdbatch_retired": "adreno_cmdbatch_retired",
}


def collect(data: bytes, into: Collector, inflate: Callable[[bytes], bytes]) -> None:
    for packet in _packets(data, into):
        if packet.zstd_compressed_packets:
            raise InputError("it is compressed with zstd. Unpack it with `traceconv decompress_packets`")
        packed = packet.compressed_packets
        for inner in _packets(inflate(packed), into) if packed else [packet]:
            if inner.HasField("ftrace_events"):
                _bundle(inner.ftrace_events, into)
            elif inner.HasField("sys_stats"):
                _polled(inner.timestamp / 1e9, inner.sys_stats, into)
            elif inner.HasField("trace_stats"):
                into.incomplete |= any(stats.chunks_overwritten for stats in inner.trace_stats.buffer_stats)


def _packets(data: bytes, into: Collector) -> Iterator[Any]:
    try:
        from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
        from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos  # type: ignore[import-untyped, unused-ignore]  # fmt: skip
    except ImportError as error:
        raise MissingExtraError("Reading a Perfetto trace", "perfetto") from error
    at = 0
    while at < len(data):
        start, size = _frame(data, at)
        if (at := start + size) > len(data):
            into.incomplete = True
            return
        try:
            yield protos.TracePacket.FromString(data[start:at])
        except DecodeError:
            into.incomplete = True


def _frame(data: bytes, at: int) -> tuple[int, int]:
    """The start and size of the packet whose tag is at `at`; beyond the end if there is none."""
    size = 0
    for place, byte in enumerate(data[at + 1 : at + 6] if data[at] == PACKET_TAG else b""):
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return at + place + 2, size
    return len(data), 1


def _bundle(bundle: Any, into: Collector) -> None:
    # Where the kernel cannot trace on its boot clock, a bundle has a reading of both clocks.
    offset_ns = bundle.boot_timestamp - bundle.ftrace_timestamp
    into.incomplete |= bundle.lost_events
    for event in bundle.event:
        if kind := event.WhichOneof("event"):
            body = getattr(event, kind)
            name = str(body.event_name) if kind == "generic" else _FTRACE_NAMES.get(kind, kind)
            fields = functools.partial(_fields, kind, body)
            into.event((event.timestamp + offset_ns) / 1e9, name, bundle.cpu, event.pid, fields)
    compact = bundle.compact_sched
    times_s = [(time_ns + offset_ns) / 1e9 for time_ns in itertools.accumulate(compact.switch_timestamp)]
    if times_s:
        into.seen("sched_switch", times_s[0], times_s[-1], len(times_s))
    for time_s, thread in zip(times_s, compact.switch_next_pid, strict=False):
        into.switched(bundle.cpu, time_s, thread)


def _fields(kind: str, body: Any) -> Fields:
    if kind == "generic":
        return {field.name: field.str_value or field.uint_value or field.int_value for field in body.field}
    if kind == "sched_switch":  # by far the most common
        return {"next_pid": body.next_pid}
    return {name: getattr(body, name) for name in body.DESCRIPTOR.fields_by_name}


def _polled(time_s: float, stats: Any, into: Collector) -> None:
    into.seen("sys_stats", time_s, time_s)
    for cpu, khz in enumerate(stats.cpufreq_khz):
        if khz:  # 0 is a CPU that is offline
            into.level(f"cpu{cpu}.freq_hz", _POLLED, time_s, khz * 1e3)
    for mhz in stats.gpufreq_mhz[:1]:
        into.level("gpu.freq_hz", _POLLED, time_s, mhz * 1e6)
    for device in stats.devfreq:
        into.devfreq(str(device.key), _POLLED, time_s, device.value)
    for zone in stats.thermal_zone:
        into.temperature(str(zone.type), _POLLED, time_s, zone.temp * 1e3)
