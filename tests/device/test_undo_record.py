import pytest

from hilbench.device.steps import Await, Command, Pause, Reinstate, Write
from hilbench.device.undo import Undo, decode, encode
from hilbench.errors import DeviceError

# As format 1 writes it. Every later release must read this.
FORMAT_1 = """\
hilbench-undo 1 boot-a
cpu.big boot write /sys/x/scaling_max_freq 9999999
setting:screen_brightness always command settings put system screen_brightness 128
cpu.big boot pause 0.1
cpu.big boot reinstate /sys/x/scaling_max_freq 1804800
cpu.big boot await /sys/x/scaling_max_freq 1804800
lock:gpu boot note '{"clock": "gpu"}'"""

NODE = "/sys/x/scaling_max_freq"
ENTRIES = {
    "cpu.big": Undo((Write(NODE, "9999999"), Pause(), Reinstate(NODE, "1804800"), Await(NODE, "1804800"))),
    "setting:screen_brightness": Undo(
        (Command("settings", "put", "system", "screen_brightness", "128"),), True
    ),
    "lock:gpu": Undo(note='{"clock": "gpu"}'),
}


def test_format_1():
    assert decode(FORMAT_1, "boot-a") == ENTRIES
    assert encode(ENTRIES, "boot-a") == FORMAT_1


def test_a_reboot_leaves_only_settings_to_undo():
    assert list(decode(FORMAT_1, "boot-b")) == ["setting:screen_brightness"]


@pytest.mark.parametrize("text", ["hilbench-undo 2 boot-a", FORMAT_1 + "\nx boot reboot now", "'"])
def test_a_record_that_cannot_be_read_is_not_guessed_at(text):
    with pytest.raises(DeviceError, match="restore --forget"):
        decode(text, "boot-a")
