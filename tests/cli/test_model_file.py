"""`run MODEL` and `init`."""

import shlex
from pathlib import Path

import pytest

import hilbench
from hilbench.addresses import connector
from hilbench.device.lease import connected
from hilbench.errors import InputError
from hilbench.inputs import shipped
from hilbench.measure.plan import checked_streams
from hilbench.report import backends
from hilbench.results.records import CaseResult, DeviceRecord, Latency
from hilbench.starter import MODEL_SUFFIXES, Starter
from hilbench.workloads.runner import base as runner_base
from tests.native.conftest import packaged
from tests.workloads import models
from tests.workloads.conftest import failure, finding
from tests.workloads.executorch_runtime import programs

LIGHT = Path(models.onnx.__file__).parent / "backend/test/data/light"


def image_model(path):
    """Slow enough to be plausible, and of open size."""
    return models.onnx_doubler(path, ["batch", 3, "height", "width"])


def by_backend(cases):
    return {case["params"]["workload.backend"]: case for case in cases}


def test_a_model_file_ends_in_one_table_and_the_best_backend(cli, tmp_path):
    image_model(tmp_path / "größe #1.ONNX")
    done = cli("run", "größe #1.ONNX", "-d", "local", "--shape", "256x256x3", "--threads", "1", "-o", "run")

    assert done.code == 0, done.out + done.err
    cpu, gpu, npu = hilbench.load_run(tmp_path / "run").cases
    assert (cpu.params, cpu.accuracy.max_error) == ({"workload.backend": "cpu"}, 0)
    assert 662 <= cpu.latency_ms.n <= 2648 and cpu.latency_ms.intervals["p99"][1]
    assert gpu.status == npu.status == "skipped"
    shown = " ".join(done.out.split())
    assert f"cpu valid CPU x1 {cpu.latency_ms.n}" in shown and "gpu was skipped: " in shown
    assert (
        "2 skipped, 1 valid. Verified: placement. Not verified: clocks, heat. The best backend is cpu"
        in shown
    )


def test_a_phone_with_no_python_and_no_root_runs_published_libraries(make_phone, cli, published_libraries):
    phone = make_phone("unrooted", root=None, real_cpus=True)
    trained = packaged("mediapipe", "mediapipe/modules/face_landmark/face_landmark.tflite")

    def pushed():
        return {file: file.stat().st_mtime_ns for file in phone.path("data/local/tmp").glob("*/files/*/*")}

    for model in (trained, LIGHT / "light_squeezenet.onnx"):
        done = cli("run", model, "-d", phone.address, "--threads", "1", "--warmup", "1", "-n", "20", "--json")
        cpu, *others = done.cases
        assert (done.code, cpu["conditions"]["uid"], cpu["latency_ms"]["n"]) == (0, 2000, 20)
        assert cpu["accuracy"]["cosine"] > 0.9999 and cpu["software"]["runner"] == "native"
        assert [len(each["sha256"]) for each in cpu["software"]["libraries"].values()] == [64]
        assert [case["status"] for case in others] == ["skipped", "skipped"]
    before = pushed()
    assert cli("run", trained, "-d", phone.address, "--backend", "cpu", "-n", "5").code == 0
    assert before and pushed() == before


def test_a_dry_run_lists_the_downloads_and_makes_none(phone, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HILBENCH_CACHE", str(tmp_path / "cache"))
    done = cli("run", image_model(tmp_path / "net.onnx"), "-d", phone.address, "--dry-run", "--json")

    downloads = done.json["devices"][0]["downloads"]
    assert done.code == 0 and [each["name"] for each in downloads] == ["onnxruntime", "onnxruntime-ep-webgpu"]
    assert all(each["size_mb"] > 1 for each in downloads) and not (tmp_path / "cache/downloads").exists()


def test_an_emulated_device_takes_locks_and_a_baseline(cli):
    locks = [word for clock in ("gpu", "cpu", "ddr") for word in ("--lock", f"{clock}=50%")]
    command = ["run", LIGHT / "light_squeezenet.onnx", "-d", "emu:reference", *locks, "-n", "200"]
    first = cli(*command, "--rounds", "10", "-o", "first", "--json")
    again = cli(*command, "--baseline", "first", "--json")

    assert {name: case["status"] for name, case in by_backend(first.cases).items()} == dict.fromkeys(
        ("cpu", "gpu", "npu"), "valid"
    )
    assert all(case["checks"]["clocks"] == "verified" for case in first.cases)
    assert (first.code, again.code, len(again.json["comparison"]["cases"])) == (0, 0, 3)


def on_the_cpu(model, folder, **keys):
    scenario = (
        Starter(model, False, ["cpu"])
        .scenario()
        .with_overrides({"measure.iterations": 3, "measure.warmup": 0} | keys, "the test")
    )
    (case,) = hilbench.run(scenario, "local", folder / "run").cases
    assert case.status != "failed", case.findings
    return case


def test_a_quantised_model_is_checked_against_itself_on_the_host(tmp_path):
    case = on_the_cpu(models.tflite_classifier(tmp_path / "int8.tflite", quantised=True), tmp_path)

    assert case.accuracy.cosine > 0.999


def test_a_model_with_random_outputs_is_not_called_wrong(tmp_path):
    nodes = [models.helper.make_node("RandomNormalLike", ["x"], ["y"])]
    case = on_the_cpu(models.save_onnx(tmp_path / "noise.onnx", nodes, [1, 50_000]), tmp_path)

    assert case.status == "valid" and "other outputs each time" in finding(case, "unchecked").message


def test_an_ncnn_model_without_weights_says_so_and_an_npu_lock_spares_the_cpu(tmp_path):
    model = models.ncnn_classifier(tmp_path / "net.param")
    model.with_suffix(".bin").unlink()
    assert "no net.bin" in finding(on_the_cpu(model, tmp_path), "zero-weights").message

    squeezenet = Starter(LIGHT / "light_squeezenet.onnx", emulated=True).scenario()
    locked = squeezenet.with_overrides({"lock.npu": "max", "measure.iterations": 3}, "the test")
    cases = hilbench.run(locked, "emu:snapdragon-8-gen-3", tmp_path / "locked").cases
    assert [len(case.locks) for case in cases] == [0, 0, 1]


def test_a_runner_that_hangs_fails_only_its_case(tmp_path, monkeypatch):
    monkeypatch.setattr(runner_base, "QUERY_TIME_LIMIT_S", 0.3)
    with connected(connector("local")) as target:
        assert "no answer within 0.3 s" in runner_base.query(target, ["sleep", "5"], {}).info["error"]


def test_a_backend_that_is_asked_for_by_name_is_not_skipped(tmp_path):
    model = models.ncnn_classifier(tmp_path / "net.param")
    no_driver = {"workload.env.VK_ICD_FILENAMES": "/dev/null", "measure.iterations": 5}

    def cases(*names):
        scenario = Starter(model, False, names).scenario().with_overrides(no_driver, "the test")
        return hilbench.run(scenario, "local", tmp_path / f"run{len(names)}").cases

    _, gpu, npu = cases()
    assert "no Vulkan device" in finding(gpu, "backend-absent").message
    assert "ncnn has no such backend" in finding(npu, "backend-absent").message
    assert "Vulkan" in failure(cases("gpu")[0])
    with pytest.raises(InputError, match="--backend: unknown ncnn backend 'npu'"):
        cases("npu")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.onnx"], "there is no file absent.onnx"),
        (["net.onnx", "--shape", "big"], "--shape: 'big' is not a shape"),
        (["net.onnx", "--backend", "cpu,gup"], "Did you mean 'gpu'?"),
        (["net.pth"], "no runtime loads this. Known endings: .onnx"),
        (["blob"], "no runtime loads this"),
        (["quickstart", "--backend", "gpu"], "go with a model file"),
    ],
)
def test_mistakes_on_the_command_line(cli, tmp_path, arguments, cause):
    image_model(tmp_path / "net.onnx")
    (tmp_path / "net.pth").touch()
    (tmp_path / "blob").write_bytes(bytes(5 << 20))
    done = cli("run", *arguments, "-d", "local")

    assert done.code == 2 and cause in done.err


def test_init_writes_the_same_once_the_model_has_run(cli, tmp_path):
    (tmp_path / "my models").mkdir()
    model = image_model(tmp_path / "my models" / "net #1.onnx")
    command = ["init", model.relative_to(tmp_path), "-d", "local", "-o", "bench/my net.yaml"]

    refused = cli(*command)
    assert refused.code == 2 and "--shape" in refused.err and not (tmp_path / "bench").exists()
    written = cli(*command, "--shape", "256x256x3")
    assert cli(*command, "--shape", "256x256x3").code == 2  # it is not overwritten
    done = cli(*shlex.split(written.out.partition("Next: hilbench")[2]), "-n", "20", "--json")
    assert done.code == 0 and list(by_backend(done.cases)) == ["cpu", "gpu", "npu"]


@pytest.mark.parametrize("profile", ["reference", "rk3566"])
def test_a_starter_passes_on_an_emulated_device(tmp_path, profile):
    starter = Starter(shipped.folder("scenarios") / "models/mobilenet-v2.yaml", emulated=True)
    (tmp_path / "s.yaml").write_text(starter.text(tmp_path, f"emu:{profile}"))

    assert hilbench.exit_code(hilbench.run(tmp_path / "s.yaml", output=tmp_path / "run").cases) == 0


@pytest.mark.parametrize("suffix", sorted(set(MODEL_SUFFIXES) - {".dlc"}))
def test_every_starter_is_one_that_its_runtime_accepts(tmp_path, suffix):
    (model := tmp_path / f"net{suffix}").touch()
    if suffix == ".pte":  # its backends are read from the file
        programs.save(model, programs.method())

    assert all(checked_streams(case, emulated=False) for case in Starter(model, False).scenario().cases())


@pytest.mark.parametrize(
    ("results", "sentence"),
    [
        ({"cpu": (6, "valid"), "gpu": (2, "valid")}, "is gpu, with P50 2.00 ms: 3 times as fast as cpu."),
        (
            {"cpu": (6, "valid"), "gpu": (2, "suspect")},
            "is cpu, with P50 6.00 ms. No other gave a valid result.",
        ),
        ({"cpu": (6, "valid"), "npu": (6.1, "valid")}, "is cpu, with P50 6.00 ms, but npu is about as fast."),
        ({"cpu": (None, "failed")}, "none is the best."),
    ],
)
def test_only_a_valid_backend_is_the_best(results, sentence):
    device = DeviceRecord(address="local")
    cases = [
        CaseResult(
            id=name,
            name="m",
            params={"workload.backend": name},
            device=device,
            status=status,
            latency_ms=Latency(p50=p50),
        )
        for name, (p50, status) in results.items()
    ]

    assert backends.best(cases).endswith(sentence)
