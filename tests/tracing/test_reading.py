import gzip
import io
import json
import random
import zipfile
import zlib

import numpy as np
import pytest

from hilbench.errors import InputError
from hilbench.experiments.fusion import activity_facts
from hilbench.tracing import files, read_trace
from tests.conftest import SHARED

protos = pytest.importorskip("perfetto.protos.perfetto.trace.perfetto_trace_pb2")
S = 10**9


def text(*events):
    lines = (
        f"  my task-1: a-{tid}  (-----) [002] d..3  {time_s:.6f}: {rest}\n" for time_s, tid, rest in events
    )
    return ("# tracer: nop\n" + "".join(lines)).encode()


def gpu_worked(end_s, active_s):
    times = f"start_time_ns=0 end_time_ns={S} total_active_duration_ns={round(active_s * S)}"
    return end_s, 1, f"gpu_work_period: gpu_id=0 uid=2000 {times}"


def in_slice(start_s, end_s, name, tid=7):
    return [(start_s, tid, f"tracing_mark_write: B|7|{name}"), (end_s, tid, "tracing_mark_write: E|7|I62")]


SHARING = text(
    (10, 1, "gpu_frequency: gpu_freq=400000Khz gpu_id=0"),
    (10, 1, "devfreq_frequency: dev_name=dmc    freq=1056000000   prev_freq=1 load=99"),
    (10, 1, "devfreq_frequency: dev_name=soc:qcom,gpubw freq=5 prev_freq=1 load=0"),
    (10, 1, "thermal_temperature: thermal_zone=gpu-thermal id=1 temp_prev=1 temp=51000"),
    gpu_worked(11, 0.5),
    gpu_worked(12, 0.3),
    (11.5, 1, "gpu_frequency: state=800000 gpu_id=0"),
    *in_slice(10.5, 11.5, "[NN_LR_PE]ANeuralNetworksExecution_compute"),
    *in_slice(10.6, 11.1, "[NN_LI_PE]HidlPreparedModel::execute"),
    *in_slice(10.7, 11.0, "[NN_LD_PE]execute", tid=8),
)


@pytest.fixture
def read(tmp_path):
    def of(data):
        (tmp_path / "trace").write_bytes(data)
        return read_trace(tmp_path / "trace")

    return of


def means(trace):
    return {name: signal["mean"] for name, signal in trace.summary().items()}


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("trace", data)
    return buffer.getvalue()


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared logs")
def test_a_real_atrace_gives_its_events_and_frequencies():
    index = json.loads((SHARED / "logs/index.json").read_text())
    (entry,) = [entry for entry in index if entry["program"] == "atrace"]
    trace = read_trace(SHARED / "logs" / entry["file"])
    assert {name: trace.events[name] for name in entry["expect"]} == entry["expect"]
    assert means(trace)["cpu4.freq_hz"] == 300e6
    assert activity_facts(trace.telemetry())["verdict"] == "unknown"


@pytest.mark.parametrize(
    "pack",
    [
        bytes,
        gzip.compress,
        zlib.compress,
        zipped,
        lambda data: b"capturing trace... done\nTRACE:\n" + zlib.compress(data),
        lambda data: (b"done\nTRACE:\n" + zlib.compress(data, 0)).replace(b"\n", b"\r\n"),
        lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
        lambda data: b"\n<html><script>\n" + data + b"</script>",
    ],
)
def test_text_is_read_however_it_is_packed(read, pack):
    trace = read(pack(SHARING))
    assert means(trace) == {
        "ddr.freq_hz": 1056e6,
        "gpu.freq_hz": 500e6,
        "gpu.load_pct": 40,
        "npu.load_pct": 25,
        "temp.gpu.gpu-thermal_c": 51,
    }
    assert not trace.incomplete


def test_telemetry_is_on_the_traces_clock_and_knows_nothing_before_an_event(read):
    telemetry = read(
        text(
            (10, 1, "cpu_idle: state=1"),
            gpu_worked(11, 1),
            (12, 1, "cpu_frequency: state=5 cpu_id=3"),
            (13, 1, "cpu_idle: state=1"),
        )
    ).telemetry()
    time_s = telemetry.time_s
    assert telemetry.get("gpu.load_pct") == pytest.approx(100.0 * (time_s < 11), abs=1e-6)
    assert list(np.isnan(telemetry.get("cpu3.freq_hz"))) == list(time_s < 12)


def test_nnapi_on_its_cpu_fallback_is_not_taken_for_an_npu(read):
    assert (
        means(read(text(*in_slice(1, 2, "[NN_LR_PE]compute"), *in_slice(1.1, 1.9, "[NN_LC_PCO]conv")))) == {}
    )


def perfetto_trace():
    trace = protos.Trace()
    polled = trace.packet.add(timestamp=10 * S).sys_stats
    polled.cpufreq_khz.extend([300_000, 0])
    polled.devfreq.add(key="17000010.devfreq_mif", value=3_172_000)
    polled.thermal_zone.add(name="thermal_zone3", type="skin", temp=33)
    bundle = trace.packet.add().ftrace_events
    bundle.cpu, bundle.ftrace_timestamp, bundle.boot_timestamp = 2, 1 * S, 8 * S  # another clock, 7 s behind
    bundle.compact_sched.switch_timestamp.extend([3 * S, S // 2])
    bundle.compact_sched.switch_next_pid.extend([55, 0])
    bundle.event.add(timestamp=3 * S).kgsl_gpu_frequency.gpu_freq = 680_000
    retired = bundle.event.add(timestamp=5 * S).kgsl_adreno_cmdbatch_retired
    retired.start, retired.retire = 5, 5 + 19_200_000
    bundle.event.add(timestamp=3 * S, pid=4).print.buf = "C|4|npu.load_pct|2\n"
    monitor = bundle.event.add(timestamp=3 * S).generic
    monitor.event_name = "devfreq_monitor"
    monitor.field.add(name="dev_name", str_value="dmc")
    for name, value in {"freq": 3_172_000_000, "busy_time": 9, "total_time": 10}.items():
        monitor.field.add(name=name, uint_value=value)
    return trace.SerializeToString()


def in_compressed_packets(data):
    return protos.Trace(
        packet=[protos.TracePacket(compressed_packets=zlib.compress(data))]
    ).SerializeToString()


@pytest.mark.parametrize("pack", [bytes, gzip.compress, in_compressed_packets])
def test_a_perfetto_trace_is_read(read, pack):
    trace = read(pack(perfetto_trace()))
    assert (trace.kind, trace.start_s, trace.end_s, trace.incomplete) == ("perfetto", 10, 12, False)
    assert means(trace) == {
        "cpu0.freq_hz": 300e6,
        "cpu2.load_pct": 25,
        "ddr.freq_hz": 3172e6,
        "ddr.load_pct": 90,
        "gpu.freq_hz": 680e6,
        "gpu.load_pct": 50,
        "npu.load_pct": 2,
        "temp.skin.skin_c": 33,
    }


def test_a_trace_that_is_cut_off_gives_what_it_has_and_says_so(read):
    trace = read(perfetto_trace()[:-9])
    assert trace.incomplete and means(trace)["cpu0.freq_hz"] == 300e6


def test_damage_is_never_a_crash(read):
    chance, outcomes = random.Random(0), set()
    for data in (perfetto_trace(), SHARING, gzip.compress(SHARING), zipped(SHARING)) * 60:
        damaged = bytearray(data)
        for _ in range(3):
            damaged[chance.randrange(len(data))] = chance.randrange(256)
        try:
            trace = read(damaged)
            json.dumps([trace.summary(), activity_facts(trace.telemetry())], allow_nan=False)
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_unpacking_has_a_limit(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1 << 20)
    for pack in (gzip.compress, zipped, in_compressed_packets):
        with pytest.raises(InputError, match="more than the limit of 1 MiB"):
            read(pack(bytes(2 << 20)))


def test_the_command_ends_with_the_fusion_checks_answer(cli, tmp_path):
    (tmp_path / "shared").write_bytes(SHARING)
    (tmp_path / "alone").write_bytes(perfetto_trace())
    (tmp_path / "prose").write_text("no trace")
    shared = cli("trace", "shared", "--expect-fusion")
    assert shared.code == 0 and "800 MHz" in shared.out
    assert shared.out.endswith("The GPU and the NPU share the work (GPU 40%, NPU 25%).\n")
    alone = cli("trace", "alone", "--expect-fusion", "--json")
    assert alone.code == 1 and "The GPU works alone" in alone.json["answer"]["sentence"]
    prose = cli("trace", "prose")
    assert prose.code == 2 and "no kernel events" in prose.err
