"""The runner's list of GPUs, from a stand-in for Vulkan's loader."""

import os
import subprocess

from hilbench.native import build
from hilbench.protocol import info_in
from tests.native.conftest import SANITIZED, run, tool

TALKATIVE_LOADER = r"""
#include <stdio.h>
#include <string.h>
int vkCreateInstance(void *info, void *allocator, void **instance) { return puts("driver 1.0") < 0; }
int vkEnumeratePhysicalDevices(void *instance, unsigned *count, void **devices) { *count = 2; return 0; }
void vkGetPhysicalDeviceProperties(void *device, int *properties) {
    static int asked;
    printf("no newline");
    properties[4] = asked ? 4 : 1;
    strcpy((char *)&properties[5], asked++ ? "llvmpipe" : "Mali");
}
"""


def test_a_driver_that_prints_does_not_hide_its_devices(built, tmp_path):
    compile_loader = [tool("cc"), "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libvulkan.so.1"]
    subprocess.run(compile_loader, input=TALKATIVE_LOADER, text=True, check=True)
    runner = built(build.RUNNER, "cc", *SANITIZED)
    done = run([runner, "gpus"], env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)})
    assert info_in(done.stdout)["gpus"] == [["Mali", False], ["llvmpipe", True]]
