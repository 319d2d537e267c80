"""Which libraries a device can load."""

from weakref import WeakKeyDictionary

from hilbench.device.site import Site
from hilbench.libraries.platforms import Platform, architecture_of

# Its dynamic linker tells what a device runs: a container or a chroot may have Android's properties without bionic.
_QUESTIONS = """
if [ -e /system/bin/linker64 ] || [ -e /system/bin/linker ]; then echo bionic; getprop ro.product.cpu.abi
else echo glibc; uname -m; fi
echo "$(getprop ro.soc.model)"; echo "$(getprop ro.board.platform)"
"""
_KNOWN: WeakKeyDictionary[Site, Platform] = WeakKeyDictionary()


def platform_of(site: Site) -> Platform:
    """Raises InputError for a processor that hilbench does not know."""
    if site not in _KNOWN:
        answers = [line.strip()[:40] for line in site.run(["sh", "-c", _QUESTIONS]).stdout.split("\n")]
        libc, abi, soc, board = (answers + [""] * 4)[:4]
        _KNOWN[site] = Platform(
            architecture_of(abi), "bionic" if libc == "bionic" else "glibc", soc or board or None
        )
    return _KNOWN[site]
