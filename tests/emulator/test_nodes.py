"""The emulated drivers are as awkward as the real ones."""

import errno
import signal
import subprocess
import sys

import pytest

from tests.conftest import require
from tests.rig import isolation
from tests.rig.scenarios import emulated

POLICY = "/sys/devices/system/cpu/cpufreq/policy0"
KGSL = "/sys/class/kgsl/kgsl-3d0"


def refusal(tree, path, text):
    with pytest.raises(OSError) as error:
        tree.write(path, text)
    return error.value.errno


def test_a_new_kernel_applies_limits_late_and_the_ceiling_wins():
    device = emulated("reference")
    device.tree.write(f"{POLICY}/scaling_max_freq", "1100000")
    device.tree.write(f"{POLICY}/scaling_min_freq", "1804800")
    assert device.tree.read(f"{POLICY}/scaling_max_freq") == "2016000"
    device.soc.advance_to(device.soc.now_ns + 50_000_000)
    assert [device.tree.read(f"{POLICY}/scaling_{node}_freq") for node in ("min", "max", "cur")] == [
        "1017600"
    ] * 3


def test_an_old_kernel_refuses_limits_that_cross():
    tree = emulated("rk3566").tree
    tree.write(f"{POLICY}/scaling_max_freq", "816000")
    assert refusal(tree, f"{POLICY}/scaling_min_freq", "1416000") == errno.EINVAL
    assert emulated("snapdragon-835").tree.read("/sys/class/devfreq/soc:qcom,cpubw/max_freq") == "0"


def test_kgsl_clamps_levels_and_max_gpuclk_is_only_a_ceiling():
    tree = emulated("reference").tree
    tree.write(f"{KGSL}/max_gpuclk", "680000000")
    assert [tree.read(f"{KGSL}/{node}") for node in ("gpuclk", "thermal_pwrlevel", "max_pwrlevel")] == [
        "231000000",
        "4",
        "0",
    ]
    assert refusal(tree, f"{KGSL}/max_gpuclk", "650000000") == errno.ERANGE
    tree.write(f"{KGSL}/min_pwrlevel", "2")
    tree.write(f"{KGSL}/max_pwrlevel", "7")
    assert tree.read(f"{KGSL}/max_pwrlevel") == "2"
    assert refusal(tree, f"{KGSL}/devfreq/governor", "performance") == errno.EINVAL


def test_vendor_traps():
    assert (
        refusal(emulated("tensor-g2").tree, "/sys/devices/platform/28000000.mali/scaling_max_freq", "0")
        == errno.EINVAL
    )
    assert refusal(emulated("exynos").tree, "/sys/kernel/gpu/gpu_max_clock", "123") == errno.ENOENT
    mediatek = emulated("dimensity-8050")
    mediatek.tree.write("/proc/ppm/policy/ut_fix_freq_idx", "0 0")
    mediatek.tree.write("/proc/gpufreqv2/fix_target_opp_index", "0")
    assert [domain.fixed for domain in mediatek.soc.domains.values()][:4] == [None, None, None, 886_000_000]
    assert mediatek.tree.read("/sys/class/devfreq/13000000.mali/cur_freq") == "350000000"
    mediatek.tree.write("/dev/cpu_dma_latency", "100")
    assert mediatek.soc.system.dma_latency_us == 170_930_225


@pytest.mark.rig
def test_emulate_mounts_the_tree_in_real_time(tmp_path):
    require(isolation.why_no_adbd())
    argv = [sys.executable, "-m", "hilbench", "emulate", "reference", "--mount", tmp_path / "phone"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as mounted:
        try:
            assert "is mounted" in mounted.stderr.readline()
            script = "echo 1228800 >scaling_min_freq; sleep 0.2; cat scaling_cur_freq; /bin/echo fast >scaling_governor"
            done = subprocess.run(
                ["sh", "-c", script], cwd=f"{tmp_path}/phone{POLICY}", capture_output=True, text=True
            )
        finally:
            mounted.send_signal(signal.SIGINT)
        assert mounted.wait(20) == 0, mounted.stderr.read()
    assert done.stdout == "1228800\n"
    assert "Invalid argument" in done.stderr
    assert not list((tmp_path / "phone").iterdir())
