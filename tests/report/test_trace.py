from collections import defaultdict

import numpy as np
import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

from hilbench.report import export
from hilbench.results.findings import finding
from hilbench.results.samples import read_samples
from tests.report.synthetic import BOOT_NS, case, noisy, write_run


def events_by_track(run):
    packets = Trace.FromString(export(run, "perfetto")).packet
    names = {
        p.track_descriptor.uuid: p.track_descriptor.name for p in packets if p.HasField("track_descriptor")
    }
    events = defaultdict(list)
    for packet in packets:
        if packet.HasField("track_event"):
            events[names[packet.track_event.track_uuid]].append((packet.timestamp, packet.track_event))
    return events


def test_the_trace_holds_every_call_span_and_reading_at_its_time(tmp_path):
    hot = finding(
        "throttled", "Hot.", spans=[[0.1, 0.1]], spans_by_round={"1": [[0.1, 0.1]], "2": [[0.25, 0.5]]}
    )
    run = write_run(tmp_path / "run", case(noisy(n=200), rounds=2, findings=[hot]))
    events, samples = events_by_track(run), read_samples(run, run.cases[0])
    calls = events["inferences"]
    assert [time_ns for time_ns, _ in calls[::2]] == samples.start_ns.tolist()
    assert [time_ns for time_ns, _ in calls[1::2]] == (samples.start_ns + samples.duration_ns).tolist()
    assert [event.type for _, event in calls] == [
        TrackEvent.TYPE_SLICE_BEGIN,
        TrackEvent.TYPE_SLICE_END,
    ] * 200
    after_s = (
        np.array([time_ns for time_ns, _ in events["throttled"]]) - samples.start_ns[[0, 0, 100, 100]]
    ) / 1e9
    assert after_s == pytest.approx([0.1, 0.2, 0.25, 0.75])
    readings = [
        (time_ns - BOOT_NS, event.double_counter_value) for time_ns, event in events["temp.gpu.gpuss_c"]
    ]
    assert readings[:2] == [(0, 40.0), (10**8, 40.1)]
    assert [event.double_counter_value for _, event in events["gpu.freq_hz"]] == [680e6] * 2
