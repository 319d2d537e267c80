"""The native sampler for this machine, which the rig's phones can run too."""

import platform

import pytest

from hilbench.errors import InputError
from hilbench.libraries.platforms import BY_ABI, Platform
from hilbench.native import sampler_on


def host_sampler():
    try:
        return sampler_on(Platform(BY_ABI[platform.machine()], "glibc"))
    except InputError as error:
        pytest.skip(str(error))
