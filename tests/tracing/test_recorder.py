"""Recording through real adbd, with stand-ins that take their arguments as the real recorders do."""

import subprocess
import sys
import zlib

import pytest

import hilbench
from hilbench.addresses import connector
from hilbench.device.site import Launch
from hilbench.tracing import recording
from hilbench.tracing.config import PERFETTO_CONFIGS
from tests.rig.phone import wait_until
from tests.rig.scenarios import command, write_scenario

protos = pytest.importorskip("perfetto.protos.perfetto.trace.perfetto_trace_pb2")
text_format = pytest.importorskip("google.protobuf.text_format")

# Each keeps the file `on` for as long as the kernel would be tracing.
PERFETTO = """#!/system/bin/sh
[ "$*" = '--txt -c - -o -' ] || { echo "Usage: perfetto" >&2; exit 1; }
cd /data/local/tmp; cat >config
if grep -qE 'UNKNOWN' config; then echo '-:2:9 error: No field named that in proto' >&2; exit 1; fi
trap 'rm on; cat sample; exit' TERM INT
: >on; echo 'perfetto_cmd.cc:1 Connected to the Perfetto traced service, starting tracing' >&2
while :; do sleep 0.05; done
"""
NO_SERVICE = "#!/system/bin/sh\necho 'Could not connect to the traced socket' >&2; exit 1\n"
ATRACE = """#!/system/bin/sh
cd /data/local/tmp
case $* in
  --list_categories) printf '  %10s - %s\\n' gfx Graphics sched 'CPU Scheduling' freq 'CPU Frequency' ;;
  '--async_start -c -b '[0-9]*' -a * '*) shift 6
    for name; do case $name in gfx | sched | freq) ;; *) echo "unknown tracing category $name" >&2; exit 1 ;; esac; done
    echo "$*" >on ;;
  '--async_stop -z') rm on; printf 'done\\nTRACE:\\n'; cat sample ;;
  --async_stop) rm on ;;
  *) exit 255 ;;
esac
"""
HITRACE = """#!/system/bin/sh
cd /data/local/tmp
case $* in
  --list_categories) printf '  %16s - %s\\n' sched 'CPU Scheduling' freq 'CPU Frequency' ;;
  '--trace_begin -b '[0-9]*' sched freq') if [ -e on ]; then echo 'error: OpenRecording failed'; else : >on; fi ;;
  '--trace_finish -o /'*) rm on; cp sample "$3" ;;
  --trace_finish_nodump) rm on ;;
  *) echo 'error: parsing args failed, exit.' ;;
esac
"""
TEXT = b"a-1 (1) [000] .... 7.0: gpu_frequency: state=680000 gpu_id=0\na-1 (1) [000] .... 8.0: cpu_idle: state=1\n"


def perfetto_sample():
    trace = protos.Trace()
    for seconds in (7, 8):
        trace.packet.add(timestamp=seconds * 10**9).sys_stats.gpufreq_mhz.append(680)
    return trace.SerializeToString()


def equip(phone, sample, **programs):
    for name, script in programs.items():
        phone.install(name, script)
    phone.path("/data/local/tmp/sample").write_bytes(sample)
    return phone.path("/data/local/tmp/on")


@pytest.fixture
def target(phone):
    target = connector(phone.address)()
    target.acquire("a test", 0)
    yield target
    target.close()


@pytest.mark.parametrize("config", PERFETTO_CONFIGS)
def test_each_config_is_one_that_perfetto_can_parse(config):
    ftrace = text_format.Parse(config, protos.TraceConfig()).data_sources[0].config.ftrace_config
    assert {"sched/sched_switch", "power/gpu_frequency"} <= set(ftrace.ftrace_events)
    assert list(ftrace.atrace_categories) == ["nnapi"]
    assert list(ftrace.atrace_apps) == ["*"]  # for the counters that an app writes


@pytest.mark.parametrize(
    ("programs", "sample", "name"),
    [
        ({"perfetto": PERFETTO, "atrace": ATRACE}, perfetto_sample(), "case.pftrace"),
        ({"perfetto": PERFETTO.replace("UNKNOWN", "sys_stats")}, perfetto_sample(), "case.pftrace"),
        ({"perfetto": NO_SERVICE, "atrace": ATRACE}, zlib.compress(TEXT), "case.ctrace"),
        ({"hitrace": HITRACE}, TEXT, "case.ftrace"),
    ],
    ids=["perfetto", "old perfetto", "atrace", "hitrace"],
)
def test_the_best_recorder_that_works_is_used(phone, target, tmp_path, programs, sample, name):
    on = equip(phone, sample, **programs)
    with recording(target, tmp_path, "case") as recorded:
        workload = target.start(Launch(("true",)), 1)
        workload.finish()  # which is not meant for the recorder
        workload.kill()
        assert on.exists()
    assert (recorded.file, recorded.problem) == (tmp_path / name, None)
    telemetry = recorded.telemetry()
    assert set(telemetry.get("gpu.freq_hz")) == {680e6}
    assert 7 < telemetry.time_s[0] < telemetry.time_s[-1] < 8
    assert not on.exists()
    assert list(phone.path(target.scratch).glob(".trace*")) == []


def test_without_a_recorder_that_works_the_block_runs_and_hears_why(phone, target, tmp_path):
    with recording(target, tmp_path, "case") as recorded:
        pass
    assert recorded.file is None and "none of perfetto, atrace, hitrace" in recorded.problem
    someone_elses = equip(phone, TEXT, perfetto=NO_SERVICE, hitrace=HITRACE)
    someone_elses.touch()
    with recording(target, tmp_path, "case") as recorded:
        pass
    assert "traced socket" in recorded.problem and "OpenRecording failed" in recorded.problem
    assert someone_elses.exists() and not recorded.telemetry().columns


def test_a_trace_that_cannot_be_read_is_kept_and_is_no_error(phone, target, tmp_path):
    equip(phone, b"nothing of use", hitrace=HITRACE)
    with recording(target, tmp_path, "case") as recorded:
        pass
    assert not recorded.telemetry().columns
    assert recorded.file.exists() and "no kernel events" in recorded.problem


def test_an_error_in_the_block_stops_the_tracing(phone, target, tmp_path):
    on = equip(phone, TEXT, atrace=ATRACE)
    with pytest.raises(KeyboardInterrupt), recording(target, tmp_path, "case"):
        assert on.read_text() == "sched freq\n"
        raise KeyboardInterrupt
    wait_until(lambda: not on.exists())
    assert not list(tmp_path.iterdir())


HOST = """import pathlib, sys, time
from hilbench.addresses import connector
from hilbench.tracing import recording
target = connector(sys.argv[1])()
target.acquire("a test", 0)
with recording(target, pathlib.Path(sys.argv[2]), "case"):
    print("recording", flush=True)
    time.sleep(60)
"""


@pytest.mark.parametrize("programs", [{"atrace": ATRACE}, {"hitrace": HITRACE}], ids=["atrace", "hitrace"])
def test_tracing_stops_when_the_host_is_killed(phone, tmp_path, programs):
    on = equip(phone, TEXT, **programs)
    with subprocess.Popen(
        [sys.executable, "-c", HOST, phone.address, tmp_path], stdout=subprocess.PIPE
    ) as host:
        began = host.stdout.readline() == b"recording\n" and on.exists()
        host.kill()
    assert began
    wait_until(lambda: not on.exists() and not phone.processes())
    assert not phone.path("/data/local/tmp/hilbench/scratch").exists()


def test_the_emulator_has_no_tracer(tmp_path):
    with recording(connector("emu:reference")(), tmp_path, "case") as recorded:
        pass
    assert recorded.file is None and "emulated" in recorded.problem


def test_a_run_keeps_the_trace_of_its_timed_launch(phone, tmp_path):
    on = equip(phone, perfetto_sample(), perfetto=PERFETTO)
    traced = command("test -e /data/local/tmp/on")
    file = write_scenario(tmp_path, workload=traced, trace=True, measure={"warmup": 0, "iterations": 3})
    run = hilbench.run(file, phone.address, tmp_path / "run")
    assert (run.cases[0].status, run.cases[0].latency_ms.n) == ("valid", 3)
    assert [trace.read_bytes() for trace in run.path.rglob("*.pftrace")] == [perfetto_sample()]
    assert not on.exists()
