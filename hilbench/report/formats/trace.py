"""A Perfetto trace on the device's boot clock: cases, inferences, troubled spans, clocks and temperatures."""

import functools
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilbench.errors import MissingExtraError
from hilbench.report.timeline import Round, rounds_of
from hilbench.results.folder import Run
from hilbench.results.labels import case_label, device_label, one_line
from hilbench.results.records import CaseResult
from hilbench.results.samples import Integers, Samples, read_samples
from hilbench.results.telemetry import Telemetry, Values, column_named, merged_spans
from hilbench.results.tokens import read_tokens

try:
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
except ImportError as error:
    raise MissingExtraError("A Perfetto trace", "perfetto") from error

Packets = NDArray[np.uint8]  # one in each row

# Placeholders in a packet that is then copied: the time takes nine bytes as a varint.
_TIME, _TIME_BYTES, _VALUE = 1 << 62, b"\x80" * 8 + b"\x40", -1.2345678e300
_SHIFTS = 7 * np.arange(len(_TIME_BYTES))


def render(run: Run) -> bytes:
    writer = _Writer()
    for case in run.cases:
        for each in rounds_of(run, case, read_samples(run, case)):
            _add_round(writer, case, each)
        for stream, tokens in read_tokens(run, case).items():
            name = f"{case.streams[stream].name} tokens" if case.streams else "tokens"
            track = writer.track(device_label(case.device), name)
            for step, own in (("prefill", tokens.first), ("decode", tokens.next)):
                if len(own):
                    writer.slices(track, own.start_ns, own.start_ns + own.duration_ns, step)
    for answer in run.manifest.answers:
        event = {"type": TrackEvent.TYPE_INSTANT, "name": one_line(f"{answer.experiment}: {answer.sentence}")}
        writer.packet(
            timestamp=writer.first_ns or 0, track_event=event | {"track_uuid": writer.track("answers")}
        )
    return b"".join(writer.chunks)


class _Writer:
    """A trace is the concatenation of smaller ones."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []
        self.first_ns: int | None = None
        self._uuids: dict[tuple[str, ...], int] = {}

    def packet(self, **fields: Any) -> None:
        self.chunks.append(_serialised(**fields))

    def track(self, *path: str, **descriptor: Any) -> int:
        if path not in self._uuids:
            parent = {"parent_uuid": self.track(*path[:-1])} if len(path) > 1 else {}
            self._uuids[path] = len(self._uuids) + 1
            self.packet(
                track_descriptor={
                    "uuid": self._uuids[path],
                    "name": one_line(path[-1]),
                    **parent,
                    **descriptor,
                }
            )
        return self._uuids[path]

    def slice(self, track: int, start_ns: int, end_ns: int, name: str, **notes: object) -> None:
        self.first_ns = min(start_ns, self.first_ns or start_ns)
        annotations = [{"name": key, "string_value": one_line(value)} for key, value in notes.items()]
        begin = {
            "type": TrackEvent.TYPE_SLICE_BEGIN,
            "name": one_line(name),
            "debug_annotations": annotations,
        }
        self.packet(timestamp=start_ns, track_event=begin | {"track_uuid": track})
        self.packet(timestamp=end_ns, track_event={"type": TrackEvent.TYPE_SLICE_END, "track_uuid": track})

    def slices(self, track: int, starts_ns: Integers, ends_ns: Integers, name: str) -> None:
        begins = _copies(starts_ns, type=TrackEvent.TYPE_SLICE_BEGIN, track_uuid=track, name=name)
        ends = _copies(ends_ns, type=TrackEvent.TYPE_SLICE_END, track_uuid=track)
        self.chunks.append(np.hstack([begins, ends]).tobytes())

    def counts(self, track: int, times_ns: Integers, values: Values) -> None:
        packets = _copies(
            times_ns, type=TrackEvent.TYPE_COUNTER, track_uuid=track, double_counter_value=_VALUE
        )
        at = packets[0].tobytes().rindex(struct.pack("<d", _VALUE))
        packets[:, at : at + 8] = values.astype("<f8").view(np.uint8).reshape(-1, 8)
        self.chunks.append(packets.tobytes())


def _serialised(**fields: Any) -> bytes:
    return bytes(Trace(packet=[{"trusted_packet_sequence_id": 1, **fields}]).SerializeToString())


@functools.lru_cache(1024)
def _model(**event: Any) -> bytes:
    return _serialised(timestamp=_TIME, track_event=event)


def _copies(times_ns: Integers, **event: Any) -> Packets:
    """One packet at many times, since a million made one by one take many seconds.

    Protobuf allows a varint to be padded, as Perfetto's own writer does, so every copy has the same length.
    """
    model = _model(**event)
    packets = np.tile(np.frombuffer(model, np.uint8), (len(times_ns), 1))
    at = model.index(_TIME_BYTES)
    digits = packets[:, at : at + len(_TIME_BYTES)]
    digits[:] = digits & 0x80 | (times_ns[:, None] >> _SHIFTS).astype(np.uint8) & 0x7F
    return packets


def _add_round(writer: _Writer, case: CaseResult, each: Round) -> None:
    device, label = device_label(case.device), case_label(case.name, case.params)
    # Cases from a log have no place in time, and would lie on top of each other.
    home = (device,) if each.end_s else (device, f"{label} ({case.id})")
    start_ns = round(each.start_s * 1e9)
    notes = {
        "status": case.status,
        "round": each.number,
        "p50_ms": case.latency_ms.p50,
        "emulated": case.device.emulated,
    }
    writer.slice(writer.track(*home, "cases"), start_ns, round(each.end_s * 1e9), label, **notes)
    for stream in np.unique(each.samples.stream).tolist():
        name = case.streams[stream].name if 0 <= stream < len(case.streams) else "inferences"
        _add_calls(writer, (*home, name), each.samples.where(each.samples.stream == stream), start_ns)
    for code in dict.fromkeys(span.code for span in each.spans):
        # Slices on one track must not overlap, and each clock has spans of its own.
        for start_s, length_s in merged_spans(
            (s.start_s, s.duration_s) for s in each.spans if s.code == code
        ):
            begin_ns = round(start_s * 1e9)
            writer.slice(writer.track(*home, code), begin_ns, begin_ns + round(length_s * 1e9), code)
    _add_telemetry(writer, device, each.telemetry)


def _add_calls(writer: _Writer, path: Sequence[str], calls: Samples, launch_ns: int) -> None:
    stamped = calls.where(calls.start_ns >= 0)
    for name, own in (("warm-up", stamped.is_warmup), ("inference", ~stamped.is_warmup)):
        if own.any():
            starts_ns = stamped.start_ns[own]
            writer.slices(writer.track(*path), starts_ns, starts_ns + stamped.duration_ns[own], name)
    durations_ns = calls.duration_ns[(calls.start_ns < 0) & ~calls.is_warmup]
    if len(durations_ns):
        track = writer.track(*path[:-1], f"{path[-1]} (no timestamps: laid end to end)")
        ends_ns = launch_ns + np.cumsum(durations_ns)
        writer.slices(track, ends_ns - durations_ns, ends_ns, "inference")


def _add_telemetry(writer: _Writer, device: str, telemetry: Telemetry) -> None:
    times_ns = np.round(telemetry.time_s * 1e9).astype(np.int64)
    for name, column in telemetry.observed().items():
        seen = np.flatnonzero(~np.isnan(column))
        changed = seen[np.diff(column[seen], prepend=np.nan) != 0]
        unit = column_named(name).kind.unit
        group = {"Hz": "clocks", "°C": "temperatures"}.get(unit, "other readings")
        track = writer.track(device, group, name, counter={"unit_name": unit})
        writer.counts(track, times_ns[changed], column[changed])
