from tests.rig import bionic
from tests.workloads import conftest as shared
from tests.workloads.test_feeding import tflite_counter

measure, scenario = shared.measure, shared.scenario


def test_a_phones_runner_feeds_a_requantised_state_back(android_phone, real_library, measure, tmp_path):
    """The 9 calls are given 0 to 8, and the model fails at its limit. A state copied as stored would reach 9."""
    workload = {
        "runtime": "litert",
        "library": bionic.disguised(real_library, tmp_path),
        "state": {"count": "next"},
    }
    variants = {f"of {size}": {"model": tflite_counter(tmp_path / f"{size}.tflite", size)} for size in (8, 9)}
    cases = measure(workload, android_phone(real_library).address, **variants)

    assert cases["of 9"].latency_ms.n == 6
    assert "an inference failed" in shared.failure(cases["of 8"])
