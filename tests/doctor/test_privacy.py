"""Private values are planted wherever a device or a host may have them, and looked for in the saved file."""

import json
import platform
from pathlib import Path

import pytest

import hilbench
from hilbench.doctor.privacy import PrivateWords
from hilbench.emulator.target import EmulatedTarget
from hilbench.errors import DeviceError, LinkError
from hilbench.transport.adb import AdbServer
from tests.doctor.examining import examine, only_trials
from tests.rig.scenarios import emulated

SERIAL, IMEI, MAC, OWNER = "R5CT30ZXQ7B", "356938035643809", "a4:50:46:0d:9f:c1", "Graces Galaxy"
HOST, USER, TOKEN, PROXY_PASSWORD = "cobol-bench7", "ghopper", "hf_Zq81LmNo0pQrS", "mark1-moth"


def leaks(text, *words):
    return [word for word in words if word.lower() in text.lower()]


@pytest.fixture
def host(monkeypatch):
    monkeypatch.setattr(platform, "node", lambda: f"{HOST}.navy.example")
    values = {"HOME": f"/srv/people/{USER}", "LOGNAME": USER, "HF_TOKEN": TOKEN}
    for name, value in (values | {"HTTPS_PROXY": f"http://gh:{PROXY_PASSWORD}@gatekeeper:3128"}).items():
        monkeypatch.setenv(name, value)
    return [HOST, USER, "/srv/people", TOKEN, PROXY_PASSWORD, "gatekeeper"]


def test_nothing_private_is_saved(host, monkeypatch, no_backends):
    properties = emulated().profile.properties | {
        "ro.serialno": SERIAL,
        "persist.radio.imei1": IMEI,
        "persist.sys.device_name": OWNER,
        "vendor.unheard.of": "Unlisted-Value",
        "ro.build.fingerprint": f"acme/{SERIAL}/x:15/AP3A/eng.alovelace.20250101.120000:userdebug/test-keys",
    }
    commands = {
        "dumpsys SurfaceFlinger": f"Layer com.bank.app/.Main\nGLES: ARM, Mali, OpenGL ES 3.2 v1.r44p0 {MAC}",
        "service list": "0 com.dating.app: []\n1 android.hardware.neuralnetworks.IDevice/edgetpu: []",
        "uname -rm": f"6.1.0-{USER}-{HOST} aarch64",
    }
    device = emulated(properties=properties, commands=commands)
    device.boot_id = "5b0e7c1a-9d42-4f6b-8a13-c2e4d6f80917"
    device.tree.add("/sys/class/thermal/thermal_zone90", {"type": f"probe-{SERIAL}", "temp": 30000})
    on_the_device = [SERIAL, IMEI, MAC, OWNER, device.boot_id]

    def quote_everything(*_):
        raise DeviceError(
            f"it said {' '.join(on_the_device)} to 192.168.7.23, {' '.join(host[:2] + host[3:])}"
        )

    monkeypatch.setattr("hilbench.doctor.trials.telemetry_columns", quote_everything)
    monkeypatch.setattr("hilbench.doctor.trials.describe_lock", lambda _: (Path.home() / "x").read_text())
    done = examine(device, "adb://rack-nine:5037/ZY22FK9")

    assert leaks(done.checks["sampler"].detail, *on_the_device) == on_the_device
    others = ["Unlisted-Value", "alovelace", "com.bank", "com.dating", "192.168.7.23", "rack-nine", "ZY22FK9"]
    assert leaks(done.saved, *host, *on_the_device, *others, str(Path(hilbench.__file__).parent)) == []
    software = json.loads(done.saved)["diagnosis"]["device"]["software"]
    assert (software["gpu_driver_version"], software["nnapi_devices"]) == ("v1.r44p0 <mac>", ["edgetpu"])


def test_a_serial_is_known_for_one_even_if_the_first_question_fails(monkeypatch, no_backends):
    only_trials(monkeypatch)
    properties = {"ro.serialno": SERIAL, "ro.build.fingerprint": f"acme/{SERIAL}/x:15"}
    apply, failures = EmulatedTarget.apply, [LinkError("the connection dropped")]

    def failing_once(self, steps):
        if failures:
            raise failures.pop()
        return apply(self, steps)

    monkeypatch.setattr(EmulatedTarget, "apply", failing_once)
    done = examine(emulated(properties=emulated().profile.properties | properties))
    assert done.failed == ["shell"]
    assert "acme/<id>/x:15" in done.saved


def test_the_names_on_a_real_device_are_not_saved(phone, monkeypatch, no_backends):
    only_trials(monkeypatch, "files")
    phone.install(
        "uname", '#!/system/bin/sh\n[ "$1" = -n ] && echo lab-shelf-3 || echo 6.1-lab-shelf-3 x86_64\n'
    )
    phone.install("sha256sum", '#!/system/bin/sh\necho "lab-shelf-3 refuses" >&2; exit 1\n')
    done = examine(phone.address)
    assert "lab-shelf-3" in done.checks["files"].detail
    assert leaks(done.saved, "lab-shelf-3", phone.serial, "127.0.0.1", phone.device.boot_id) == []


@pytest.mark.parametrize("address", [None, SERIAL, "another"])
def test_phones_that_are_not_ready_are_named_only_on_the_screen(address, monkeypatch):
    states = {SERIAL: "unauthorized", "ZY22FK9": "no permissions"}
    monkeypatch.setattr(AdbServer, "states", lambda *_: states)
    done = examine(address)
    assert (done.code, list(done.checks)) == (3, ["shell"])
    assert SERIAL in done.checks["shell"].detail
    assert "USB debugging" in done.checks["shell"].advice
    assert leaks(done.saved, *states) == []


@pytest.mark.parametrize(
    ("message", "private"),
    [
        ("ssh: connect to host shelf3 port 22: Connection refused", "shelf3"),
        ("ssh: Could not resolve hostname shelf3: Name or service not known", "shelf3"),
        ("Connection to shelf3 closed by remote host.", "shelf3"),
        ("ada@shelf3: Permission denied (publickey).", "ada"),
        ("no route to git.acme.corp, giving up", "acme"),
        ("Connection reset by fe80::1c2a:7bff:fe4d:1 port 22", "7bff"),
        ("GET https://ada:hunter2@mirror/x.aar failed", "hunter2"),
        ("Authorization: Bearer abc123xyz", "abc123xyz"),
        ("api_key=abc123xyz", "abc123xyz"),
        (r"C:\Users\Ada Lovelace\model.onnx is missing", "Lovelace"),
        ("/Users/ada/model.onnx is missing", "ada"),
    ],
)
def test_what_has_a_private_form_is_taken_out_of_a_message(message, private):
    assert private not in PrivateWords().out_of_message(message)


def test_what_a_maintainer_needs_stays(monkeypatch):
    monkeypatch.setenv("LOGNAME", "dev")
    private = PrivateWords()
    private.add_host()
    private.add_serial("1800000")
    log = "dlopen failed: /vendor/lib64/libOpenCL.so.1.2 for android.hardware.graphics@4.0 at 1800000 kHz"
    assert private.out_of_message(log) == log
    assert private.out_of_path("/dev/cpuset/top-app/cpus") == "/dev/cpuset/top-app/cpus"
    assert private.out_of_fact("OpenCL 3.0 24.1.0.7") == "OpenCL 3.0 24.1.0.7"
