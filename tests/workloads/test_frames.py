import json

import pytest

from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Pace, Transcript
from hilbench.workloads.frames import Frames, frames_ns
from tests.conftest import SHARED

WORKLOAD = Workload(runtime="frames", app={"package": "com.example.camera"})

# Each dump has the last 12 frames, 8 of them new. Frame n takes n ms, and the newest is not complete yet.
DUMPSYS = """#!/system/bin/sh
[ "$1" = gfxinfo ] || exec /system/bin/real/dumpsys "$@"
[ "$2" = com.example.camera ] || { echo "No process found for: $2"; exit; }
echo 'Total frames rendered: 1'
[ "$3" = framestats ] || exit 0
last=$(($(cat /data/local/tmp/last 2>/dev/null || echo 92) + 8)); echo $last >/data/local/tmp/last
echo ---PROFILEDATA---
echo Flags,FrameTimelineVsyncId,IntendedVsync,Vsync,FrameCompleted,GpuCompleted,
for n in $(seq $((last - 11)) $((last - 1))); do echo "0,7,${n}000000000,1,$n${n}000000,$last,"; done
echo "0,7,${last}000000000,1,0,0,"
echo ---PROFILEDATA---
"""


@pytest.fixture
def drawing(phone):
    phone.path("/system/bin/real").mkdir()
    phone.path("/system/bin/dumpsys").rename(phone.path("/system/bin/real/dumpsys"))
    phone.install("dumpsys", DUMPSYS)
    return phone


def read(output, warmup=None):
    return Frames().read(WORKLOAD, Pace(warmup, None, None, ""), Transcript(output, {}, 0), None)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared logs")
def test_a_real_dump_gives_its_frame_times():
    name = "dumpsys_gfxinfo/framestats-vsync-id-layout.txt"
    index = json.loads((SHARED / "logs/index.json").read_text())
    (entry,) = [entry for entry in index if entry["file"] == name]
    assert read((SHARED / "logs" / name).read_text()).samples_ms == pytest.approx(entry["expect"]["frame_ms"])


def test_a_frame_counts_once_and_only_if_it_is_ordinary_and_complete():
    rows = [
        "0,30,39,",
        "0,10,12,",
        "0,10,15,",
        "0,10,12,",
        "1,20,29,",
        "0,40,0,",
        f"0,50,{2**63 - 1},",
        "0,x,9,",
        "0,6",
    ]
    assert frames_ns("\n".join(["0,1,2,", "Flags,IntendedVsync,FrameCompleted,", *rows])) == [
        (10, 15),
        (30, 39),
    ]


def test_no_frames_is_no_measurement_and_a_dead_app_is_a_failure():
    header = "Flags,IntendedVsync,FrameCompleted,\n"
    assert "drew no frames" in read(header).unmeasured
    assert "warm-up of 5" in read(header + "0,1,2\n", warmup=5).unmeasured
    assert "not running" in read(header + "0,1,2\nhilbench-frames gone\n").failure


def test_it_does_not_start_apps():
    workload = Workload(runtime="frames", app={"package": "com.example.camera", "activity": ".Main"})
    assert [cause for _, cause in Frames().problems(workload) if "`activity`" in cause]


def scenario(tmp_path, **sections):
    (tmp_path / "s.yaml").write_text(json.dumps({"conditions": {"max_busy": "off"}, **sections}))
    return "s.yaml"


def test_by_itself_it_counts_each_new_frame_once(drawing, cli, tmp_path):
    workload = {"runtime": "frames", "app": {"package": "com.example.camera"}}
    file = scenario(tmp_path, workload=workload, measure={"warmup": 2, "iterations": 25})
    (case,) = cli("run", file, "-d", drawing.address, "--json").cases
    latency = case["latency_ms"]
    assert (latency["n"], latency["min"], latency["mean"], latency["max"]) == (25, 102, 114, 126)
    assert case["metrics"] == {"frames_per_s": 1, "missed_polls": 0}


def test_beside_another_stream_it_ends_with_that_one(drawing, cli, tmp_path):
    streams = {
        "ai": {"workload": {"runtime": "command", "run": "sleep 0.1"}},
        "ui": {"workload": {"runtime": "frames", "app": {"package": "com.example.camera"}}},
    }
    file = scenario(tmp_path, experiment="corun", streams=streams, measure={"warmup": 0, "iterations": 8})
    cases = cli("run", file, "-d", drawing.address, "--json").cases
    assert [case["status"] for case in cases] == ["valid"] * 3  # each alone, and together
    ai, ui = (stream["latency_ms"] for case in cases for stream in case["streams"])
    assert ai["n"] == 8 and ui["n"] >= 8
    assert ui["max"] - ui["min"] + 1 == ui["n"]


def test_an_app_that_is_not_running_is_bad_input(drawing, cli, tmp_path):
    file = scenario(tmp_path, workload={"runtime": "frames", "app": {"package": "com.example.other"}})
    done = cli("run", file, "-d", drawing.address)
    assert done.code == 2 and "start it first" in done.err
