import os
import socket
import threading

import pytest

from hilbench.addresses import connector
from hilbench.device.lease import connected
from hilbench.device.target import read
from hilbench.errors import LinkError
from hilbench.transport.adb import AdbServer, AdbTransport, _Connection
from hilbench.transport.states import usb_states
from tests.rig.phone import free_port, listening
from tests.rig.scenarios import codes, command, write_scenario
from tests.rig.state import state_of

ONCE = ("-n", "1", "--warmup", "0", "--json")


def transport_to(phone):
    return AdbTransport(phone.serial, AdbServer("127.0.0.1", phone.server_port))


def test_exit_codes_and_separate_streams(phone):
    done = transport_to(phone).run("echo out; echo err >&2; exit 7 # a comment")
    assert (done.status, done.stdout, done.stderr) == (7, "out\n", "err\n")


def test_the_timeout_is_a_deadline_even_while_output_trickles(phone):
    with pytest.raises(LinkError, match="no answer within"):
        transport_to(phone).run("while echo x; do sleep 0.05; done", 0.5)


def test_the_timeout_holds_while_the_command_is_being_started(phone):
    transport = transport_to(phone)
    phone.cut_link()
    with pytest.raises(LinkError, match=r"no answer within 0\.1 s"):
        transport.run("true", 0.1)


def test_a_push_that_is_given_up_on_is_not_sent_to_its_end():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(KeyboardInterrupt), _Connection(AdbServer(*server.getsockname()), 60):
            peer = server.accept()[0]
            raise KeyboardInterrupt
        with peer, pytest.raises(ConnectionResetError):
            peer.recv(1)


def test_a_dropped_link_is_an_error_not_a_short_answer(phone):
    channel = transport_to(phone).open("echo half; sleep 100")
    assert channel.receive(20) == ("stdout", b"half\n")
    phone.kill_server()
    with pytest.raises(LinkError):
        channel.receive(20)
    channel.close()


def test_a_remote_server_that_is_down_starts_no_local_one(cli):
    port = free_port()
    done = cli("inspect", "-d", f"adb://127.0.0.1:{port}/x", env={"ANDROID_ADB_SERVER_PORT": str(port)})
    assert done.code == 3
    assert not listening(port)


def test_a_batch_is_one_round_trip_and_keeps_names_and_values_paired(phone):
    paths = [
        f"/sys/class/thermal/thermal_zone{n}/{name}" for n in (0, 14, 99, 6) for name in ("type", "temp")
    ]
    with connected(connector(phone.address)) as target:
        trips = target.guard.round_trips
        values = list(read(target, paths).values())
        assert target.guard.round_trips == trips + 1
    assert values == ["cpu-0-0", "27000", "modem-ambient", None, None, None, "skin-msm-therm", "27000"]


@pytest.mark.parametrize(("root", "route"), [("adbd", "login"), ("aosp", "AOSP su"), ("magisk", "Magisk su")])
def test_root_is_found_and_the_workload_is_the_shell_user(make_phone, cli, tmp_path, root, route):
    phone = make_phone(root=root)
    assert cli("inspect", "-d", phone.address, "--json").json["root_route"] == route
    (case,) = cli("run", "-d", phone.address, "--lock", "gpu=max", "-o", "run", *ONCE, "--", "id", "-u").cases
    assert (case["status"], case["checks"]["clocks"], case["conditions"]["uid"]) == (
        "valid",
        "verified",
        2000,
    )
    assert (tmp_path / "run" / "cases" / case["id"] / "output.txt").read_text() == "2000\n"


def test_adb_root_is_used_only_when_a_lock_needs_it(make_phone, cli):
    """Debian's adbd has no `root:` service, so a relay in front of the server answers that one request."""
    phone, listener = make_phone(root=None), socket.create_server(("127.0.0.1", 0))

    def pump(source, sink):
        with source, sink:
            try:
                while data := source.recv(1 << 16):
                    if data == b"0005root:":
                        source.sendall(b"OKAYrestarting adbd as root\n")
                        phone.restart_adbd_as_root()
                        break
                    sink.sendall(data)
                for end in (source, sink):
                    end.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass

    def relay():
        with listener:
            while True:
                near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", phone.server_port))
                for ends in ((near, far), (far.dup(), near.dup())):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    threading.Thread(target=relay, daemon=True).start()
    address = f"adb://127.0.0.1:{listener.getsockname()[1]}/{phone.serial}"
    assert cli("run", "-d", address, *ONCE, "--", "true").code == 0
    assert phone.adb("shell", "id -u") == "2000\n"
    (case,) = cli("run", "-d", address, "--lock", "gpu=max", *ONCE, "--", "true").cases
    assert case["checks"]["clocks"] == "verified"


def test_without_root(make_phone, cli):
    phone = make_phone("unrooted", root=None)
    before = state_of(phone.device)
    (case,) = cli("run", "-d", phone.address, *ONCE, "--", "true").cases
    assert case["status"] == "valid"
    assert "unlocked" in codes(case)
    assert case["conditions"]["skin_sensor"] == "SKIN (thermalservice)"
    assert (case["conditions"]["screen_on"], case["conditions"]["brightness_pct"]) == (True, 4)
    refused = cli("run", "-d", phone.address, "--lock", "gpu=max", *ONCE, "--", "true")
    assert refused.code == 3
    assert "needs root" in refused.err
    tried = cli(
        "run", "-d", phone.address, "--lock", "gpu=max", "--locks", "best-effort", *ONCE, "--", "true"
    )
    assert tried.code == 0
    assert [(lock["clock"], lock["applied"]) for lock in tried.cases[0]["locks"]] == [("gpu", False)]
    assert state_of(phone.device) == before


def test_files_are_pushed_once_and_again_if_damaged(phone, tmp_path):
    program = tmp_path / "bench ü 'x' $HOME;.sh"
    program.write_text("echo ran\n")

    def place():
        with connected(connector(phone.address)) as target:
            target.acquire("a test", 0)
            remote = f"{target.place([program])}/{program.name}"
            assert target.run(["sh", remote]).stdout == "ran\n"
            assert target.fetch(remote) == b"echo ran\n"
            assert target.fetch(remote + "-not") is None
        return phone.path(remote)

    pushed = place()
    os.utime(pushed, (1, 1))
    assert place().stat().st_mtime == 1
    pushed.write_text("echo rot\n")
    place()


def test_a_large_file_is_hashed_on_the_device_only_until_it_is_known(phone, tmp_path):
    (library := tmp_path / "lib.so").write_bytes(content := bytes(5 << 20))
    phone.install("sha256sum", "#!/system/bin/sh\necho >>/data/hashed; exec toybox sha256sum\n")

    def place():
        phone.path("/data/hashed").unlink(missing_ok=True)
        with connected(connector(phone.address)) as target:
            target.acquire("a test", 0)
            return phone.path(f"{target.place([library])}/lib.so")

    place()
    pushed = place()
    assert not phone.path("/data/hashed").exists()
    pushed.write_bytes(b"\1" + content[1:])
    os.utime(pushed, (1, 1))  # as if it had been written in another second
    assert place().read_bytes() == content


def test_a_setsid_that_forks_as_androids_does(phone, cli):
    phone.install("setsid", '#!/system/bin/sh\nexec /usr/bin/setsid --fork "$@"\n')
    (case,) = cli(
        "run", "-d", phone.address, "--json", "-n", "3", "--warmup", "0", "--", "sleep", "0.2"
    ).cases
    assert case["latency_ms"]["n"] == 3 and case["software"]["sampler"]["name"] == "native"


def test_arguments_reach_the_program_as_they_are(make_phone, cli, tmp_path):
    phone = make_phone(root="magisk")
    words = ["two  spaces", "it's", '"q"', "$(echo no)", "`x`", "a\nb", "*", "\\n", "模型"]
    (case,) = cli("run", "-d", phone.address, "-o", "run", *ONCE, "--", "printf", "<%s>", *words).cases
    assert (tmp_path / "run" / "cases" / case["id"] / "output.txt").read_text() == "".join(
        f"<{w}>" for w in words
    ) + "\n"


def test_process_qos_reaches_the_workload(make_phone, cli, tmp_path):
    phone = make_phone(root="aosp")
    workload = command(
        "grep Cpus_allowed_list /proc/self/status; nice -n 0 cut -d' ' -f19,40,41 /proc/self/stat"
    )
    qos = {"cpus": "1", "nice": -5, "realtime": 7, "cpuset": "top-app"}
    scenario = write_scenario(tmp_path, workload=workload, qos=qos)
    done = cli("run", scenario, "-d", phone.address, "-o", "run", *ONCE)
    assert done.code == 0, done.err
    assert (
        tmp_path / "run" / "cases" / done.cases[0]["id"] / "output.txt"
    ).read_text() == "Cpus_allowed_list:\t1\n-5 7 1\n"
    assert phone.device.tree.read("/dev/cpuset/top-app/tasks").isdecimal()


def test_choosing_a_device(phone, cli):
    listed = cli("devices", "--json", env=phone.env).json["devices"]
    assert (listed[0]["address"], listed[0]["state"]) == (phone.serial, "device")
    assert cli("inspect", "--json", env=phone.env).json["address"] == phone.serial
    absent = cli("inspect", env=phone.env | {"ANDROID_SERIAL": "gone"})
    assert absent.code == 3
    assert phone.serial in absent.err
    phone.adb("disconnect", phone.serial)
    assert "no device is ready" in cli("inspect", env=phone.env).err


def test_devices_that_adb_cannot_see(tmp_path):
    files = {
        "1-1/idVendor": "05c6",
        "1-1/idProduct": "9008",
        "1-2/idVendor": "18d1",
        "1-2/idProduct": "4ee0",
        "1-2/serial": "ABC",
        "1-2/1-2:1.0/bInterfaceClass": "ff",
        "1-2/1-2:1.0/bInterfaceSubClass": "42",
        "1-2/1-2:1.0/bInterfaceProtocol": "03",
        "1-3/idVendor": "046d",
        "1-3/idProduct": "c077",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usb_states(tmp_path) == {"usb:1-1": "edl", "ABC": "fastboot"}
