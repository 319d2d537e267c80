"""The doctor on this machine, and through real adbd."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import hilbench
from hilbench.doctor import backends
from hilbench.errors import DeviceError
from tests.doctor.examining import examine, only_trials
from tests.rig.phone import wait_until
from tests.rig.retail import as_shipped
from tests.rig.scenarios import command, write_scenario
from tests.rig.state import state_of

TMP = "/data/local/tmp"


@pytest.fixture
def onnx_on_the_cpu(monkeypatch):
    monkeypatch.setattr(backends, "SUFFIXES", [".onnx"])
    monkeypatch.setattr(backends, "UNITS", ["cpu"])


def mount_tmp(phone, options):
    mount = ["mount", "-t", "tmpfs", "-o", f"uid=2000,{options}", "tmp", phone.path(TMP)]
    subprocess.run(["nsenter", "-t", str(phone._init.pid), "-m", *mount], check=True)


def test_on_this_machine_each_runtime_runs_its_tiny_model(monkeypatch):
    monkeypatch.setattr(backends, "UNITS", ["cpu"])
    only_trials(monkeypatch, "lock")
    done = examine("local")
    assert (done.code, done.statuses["lock"]) == (0, "skipped")
    for runtime in ("litert", "onnxruntime", "ncnn"):
        assert "right outputs" in done.checks[f"{runtime} cpu"].detail
    assert not list(Path(os.environ["HILBENCH_DEVICE_DIR"]).glob("files/*"))


@pytest.mark.rig
def test_llama_cpp_runs_its_tiny_model(monkeypatch):
    if not (llama := shutil.which("llama-bench")):
        pytest.skip("llama.cpp is not installed: run tests/rig/setup.sh")
    monkeypatch.setenv("PATH", str(Path(llama).resolve().parent), prepend=os.pathsep)
    monkeypatch.setattr(backends, "SUFFIXES", [".gguf"])
    monkeypatch.setattr(backends, "UNITS", ["cpu"])
    only_trials(monkeypatch)
    assert examine("local").statuses["llama.cpp cpu"] == "ok"


def test_a_runtime_that_crashes_is_no_absent_backend(monkeypatch, onnx_on_the_cpu, tmp_path):
    only_trials(monkeypatch)
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\nif 'runner.pyz' in str(sys.orig_argv): print('last words', flush=True); os.abort()\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    done = examine("local")
    assert (done.code, done.failed) == (1, ["onnxruntime cpu"])
    assert "last words" in done.saved


def test_a_rooted_phone_without_python_is_left_as_it_was(phone, published_libraries, onnx_on_the_cpu):
    earlier = phone.path(f"{TMP}/hilbench/files/0123456789abcdef")
    phone.adb("shell", f"su 2000 mkdir -p {TMP}/hilbench/files/{earlier.name}")
    before = state_of(phone.device)
    done = examine(phone.address)
    assert (done.code, done.failed) == (0, [])
    assert {done.statuses[name] for name in ("shell", "files", "runner", "cleanup")} == {"ok"}
    assert done.statuses["lock"] in ("ok", "limited")  # the sampler may see too little of it
    assert "in the native runner; right outputs" in done.checks["onnxruntime cpu"].detail
    assert state_of(phone.device) == before
    assert list(earlier.parent.iterdir()) == [earlier]


def test_a_retail_phone_and_an_empty_cache(make_phone, monkeypatch, onnx_on_the_cpu, tmp_path):
    only_trials(monkeypatch, "screen", "lock")
    monkeypatch.setenv("HILBENCH_CACHE", str(tmp_path))
    monkeypatch.setenv("HILBENCH_SAMPLER", "shell")
    phone = as_shipped(make_phone, "retail-qualcomm")
    settings = phone.path("/system/bin/settings").read_text()
    refusal = '[ "$1" = put ] && echo "java.lang.SecurityException: Permission denial" && exit 255\nIFS='
    phone.install("settings", settings.replace("IFS=", refusal, 1))
    done = examine(phone.address)
    assert (done.code, done.statuses["screen"], done.statuses["lock"]) == (0, "limited", "unavailable")
    assert "developer options" in done.checks["screen"].advice
    assert f"`hilbench fetch -d {phone.address}`" in done.checks["onnxruntime cpu"].advice
    assert not list(phone.path(TMP).iterdir())


def test_a_full_folder_that_runs_no_programs(make_phone, monkeypatch, no_backends):
    only_trials(monkeypatch, "files", "runner")
    phone = make_phone(root=None)
    mount_tmp(phone, "size=800k,noexec")
    done = examine(phone.address)
    assert (done.code, done.failed) == (1, ["files", "runner"])
    assert "Free some space" in done.checks["files"].advice
    assert "noexec" in done.checks["runner"].advice


def test_a_faulty_shell_ends_the_examination(make_phone):
    phone = make_phone(root=None)
    phone.path("/system/bin/flock").unlink()
    assert examine(phone.address).checks["shell"].detail == "it lacks these commands: flock"
    phone.path("/system/bin/sh").rename(phone.path("/system/bin/mksh"))
    greeting = '[ -n "$GREETED" ] || echo "Welcome, Ada Lovelace"; export GREETED=1'
    phone.install("sh", f'#!/system/bin/mksh\n{greeting}\nexec /system/bin/mksh "$@"\n')
    done = examine(phone.address)
    assert (done.code, done.failed) == (1, ["shell"])
    assert "banner" in done.checks["shell"].detail
    assert "lease" not in done.checks
    assert "Lovelace" not in done.saved


def test_a_phone_that_vanishes(phone, monkeypatch):
    only_trials(monkeypatch, "files", "lock")

    def unplug():
        phone.adb("disconnect", phone.serial)
        wait_until(lambda: phone.serial not in phone.adb("devices"))

    done = examine(phone.address, before={"files": unplug})
    assert (done.code, done.failed) == (3, ["files", "reconnection"])
    assert "The link was lost" in done.checks["reconnection"].advice
    assert "127.0.0.1" not in done.saved
    wait_until(lambda: not phone.processes())


def test_a_run_that_the_device_fails_names_the_doctor(phone, tmp_path):
    phone.install("flock", "#!/system/bin/sh\necho 'flock: Bad file descriptor' >&2; exit 1\n")
    scenario = write_scenario(tmp_path, workload=command("true"))
    with pytest.raises(DeviceError, match=f"Bad file descriptor\n`hilbench doctor -d {phone.address}`"):
        hilbench.run(scenario, phone.address, tmp_path / "run")


def test_a_model_that_runs_nowhere_names_the_doctor(cli, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise SystemExit(1)")
    broken = {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(Path(hilbench.__file__).parents[1])])}
    done = cli("run", backends.tiny_model(".onnx"), "-d", "local", "--backend", "cpu", env=broken)
    assert (done.out + done.err).count("hilbench doctor -d local") == 1
