"""logcat or hilog, where some runtimes say things that they do not print."""

from hilbench.device.site import Site

# The flag file keeps the lines of earlier runs from being read as this one's where clearing fails.
_CLEAR = '{ logcat -c || hilog -r; } >/dev/null 2>&1 && : >"$1"'
_READ = '[ -f "$1" ] && { logcat -d -v threadtime || hilog -x; } 2>/dev/null'


def clear(site: Site) -> None:
    site.run(["sh", "-c", _CLEAR, "sh", _flag(site)])


def since_cleared(site: Site) -> str:
    return site.run(["sh", "-c", _READ, "sh", _flag(site)]).stdout


def _flag(site: Site) -> str:
    return f"{site.scratch}/.log-cleared"
