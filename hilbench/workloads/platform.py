"""Which libraries a device can load."""

from hilbench.device.site import Site
from hilbench.libraries.platforms import Libc, Platform, architecture_of
from hilbench.workloads.errands import run_once

# Its dynamic linker tells what a device runs. A container may have Android's properties without bionic, and a
# board may have a 32-bit system on a 64-bit kernel.
_QUESTIONS = """
exec 2>/dev/null
exists() { for path in "$@"; do [ -e "$path" ] && return; done; return 1; }
if exists /system/bin/linker64 /system/bin/linker; then echo bionic; getprop ro.product.cpu.abi
elif exists /lib/ld-linux-armhf.so.3 && ! exists /lib/ld-linux-aarch64.so.1 && [ "$(uname -m)" = aarch64 ]
then echo glibc; echo armv7l
elif exists /lib/ld-linux* /lib64/ld-linux*; then echo glibc; uname -m
else echo static; uname -m; fi
echo "$(getprop ro.soc.model)"; echo "$(getprop ro.board.platform)"
"""
_LIBCS: dict[str, Libc] = {"bionic": "bionic", "glibc": "glibc"}


def machine_of(site: Site) -> str:
    """The kernel's name for the processor, such as aarch64."""
    return run_once(site, ("uname", "-m")).stdout.strip()[:40]


def platform_of(site: Site) -> Platform:
    """Its `libc` is `static` where there is neither of the two, as with musl.

    Raises InputError for a processor that hilbench does not know.
    """
    answers = [line.strip()[:40] for line in run_once(site, ("sh", "-c", _QUESTIONS)).stdout.split("\n")]
    libc, abi, *names = (answers + [""] * 4)[:4]
    soc = next((name for name in names if name.lower() not in ("", "unknown")), None)
    return Platform(architecture_of(abi), _LIBCS.get(libc, "static"), soc)
