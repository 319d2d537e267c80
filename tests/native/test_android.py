"""The helpers that phones get."""

from tests.rig import bionic
from tests.workloads import conftest as shared

measure, scenario = shared.measure, shared.scenario


def test_a_trained_model_and_the_sampler_run_as_the_shell_user(
    android_phone, real_library, trained_model, measure, tmp_path
):
    phone = android_phone(real_library)
    workload = {
        "runtime": "litert",
        "model": trained_model,
        "library": bionic.disguised(real_library, tmp_path),
        "check": {"boundary": False},
    }
    case = measure(workload, phone.address, {"warmup": 2, "iterations": 662, "sampler": "native"})
    assert case.latency_ms.n == 662, case.findings
    assert case.accuracy.cosine > 0.999999
    assert case.software["sampler"]["name"] == "native" and case.telemetry
    pushed = {
        path.name: path.read_bytes() for path in phone.path("data").rglob("hilbench-[rs]*") if path.is_file()
    }
    assert sorted(pushed) == ["hilbench-runner", "hilbench-sampler"]
    assert all(b"/system/bin/linker64" in content for content in pushed.values())
    assert phone.adb("shell", "id -u") == "2000\n"
