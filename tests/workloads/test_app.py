"""The `app` runtime over a real adbd, with stand-ins for Android's tools and for the app."""

import subprocess
import sys

import pytest

from tests.rig.phone import wait_until
from tests.workloads.conftest import failure, succeeded

PACKAGE = "org.example.bench"
SAMPLES = {"pattern": r"took (\d+) ms"}


@pytest.fixture
def app(stand_ins):
    apk = stand_ins.file("bench.apk", PACKAGE)
    return lambda **own: {
        "app": {"package": PACKAGE, "apk": apk, "activity": ".Main", "end": "all done"} | own
    }


def is_running(stand_ins):
    return stand_ins.phone.path(f"data/local/tmp/apps/{PACKAGE}/pid").exists()


def test_samples_from_logcat_or_a_file(measure, stand_ins, app):
    cases = measure(
        {"runtime": "app", "samples": SAMPLES},
        stand_ins.address,
        measure={"warmup": 2},
        activity=app(extras={"runs": 7, "model": "{model}", "note": "a; b"})
        | {"model": stand_ins.file("m.bin")},
        file=app(results="times.txt"),
        instrumented=app(activity=None, instrumentation=".Runner", end=None, extras={"runs": 3}),
    )
    latency = succeeded(cases["activity"]).latency_ms
    assert (latency.n, latency.min, latency.max) == (5, 3, 7)  # neither the warm-up nor another app's line
    assert cases["activity"].placement.delegated_share == 0.75
    assert (succeeded(cases["file"]).latency_ms.n, cases["file"].latency_ms.p50) == (
        2,
        7,
    )  # none from earlier
    assert succeeded(cases["instrumented"]).latency_ms.n == 1
    assert [call[0] for call in stand_ins.calls("pm")].count("install") == 1
    start = stand_ins.calls("am")[0]
    assert start[5:8] == ["--ei", "runs", "7"] and start[-1] == "a; b"
    assert not is_running(stand_ins)


def test_the_anr_of_a_package_with_a_longer_name_does_not_end_the_case(measure, stand_ins, app):
    workload = {"runtime": "app", "samples": SAMPLES} | app(extras={"runs": 7, "neighbour": True})

    assert succeeded(measure(workload, stand_ins.address)).latency_ms.n == 5


def test_every_way_to_fail(measure, stand_ins, app):
    cases = measure(
        {"runtime": "app", "samples": SAMPLES},
        stand_ins.address,
        crash=app(extras={"runs": 9, "then": "crash"}),
        anr=app(extras={"runs": 9, "then": "anr"}),
        absent=app(activity=".Absent"),
        test_fails=app(activity=None, instrumentation=".Runner", extras={"runs": 9, "then": "fail"}),
        not_an_apk=app(apk=stand_ins.file("junk.apk", "junk")),
    )
    assert "OutOfMemoryError" in failure(cases["crash"])
    assert "ANR" in failure(cases["anr"])
    assert "does not exist" in failure(cases["absent"])
    assert "FAILURES" in failure(cases["test_fails"])
    assert "INSTALL_PARSE_FAILED" in failure(cases["not_an_apk"])
    assert not is_running(stand_ins)


def test_a_lock_screen_fails_the_case(measure, stand_ins, app):
    dumpsys = stand_ins.phone.path("system/bin/dumpsys")
    locked = '[ "$1" = window ] && echo "    mDreamingLockscreen=true" && exit\n'
    dumpsys.write_text(dumpsys.read_text().replace("\n", f"\n{locked}", 1))

    assert "lock screen" in failure(measure({"runtime": "app", **app()}, stand_ins.address))


def test_watching_leaves_the_app_alone(measure, stand_ins):
    stand_ins.phone.path(f"data/local/tmp/apps/{PACKAGE}").mkdir(parents=True)
    stand_ins.phone.path(f"data/local/tmp/apps/{PACKAGE}/base.apk").touch()
    stand_ins.phone.path(f"data/local/tmp/apps/{PACKAGE}/pid").write_text("77")
    line = "01-02 03:04:05.678    77    77 I Bench   : took 4 ms"
    stand_ins.phone.install("logcat", f"#!/system/bin/sh\nwhile echo '{line}'; do sleep 0.1; done\n")
    workload = {"runtime": "app", "samples": SAMPLES, "app": {"package": PACKAGE}}

    assert succeeded(measure(workload, stand_ins.address, {"duration": 1})).latency_ms.p50 == 4
    assert is_running(stand_ins) and not stand_ins.calls("am")


def test_the_app_is_stopped_when_the_host_dies(scenario, stand_ins, app, tmp_path):
    path = scenario({"runtime": "app", **app(extras={"then": "hang"})})
    host = subprocess.Popen(
        [sys.executable, "-m", "hilbench", "run", path, "-d", stand_ins.address], cwd=tmp_path
    )
    try:
        wait_until(lambda: is_running(stand_ins), timeout_s=60)
    finally:
        host.kill()
        host.wait()

    assert wait_until(lambda: not is_running(stand_ins))
