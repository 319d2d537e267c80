"""Taking out of a bug report whatever names a person, a machine or a network, or gives access to one.

The snapshot holds only listed facts to begin with. But a name can turn up in any of them, and errors and logs can
quote anything. So the words that are known to be private are taken out everywhere, and from errors and logs also
whatever has the form of one.
"""

import contextlib
import getpass
import os
import platform
import re
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from hilbench.device.identity import properties_in
from hilbench.device.steps import Command, Read
from hilbench.device.target import Target
from hilbench.inputs.secrets import is_secret, without_secrets
from hilbench.libraries.cache import cache_folder

_IDENTIFYING_PROPERTY = re.compile(
    r"serial|(?<![a-z])p?sno?(?![a-z])|imei|meid|imsi|iccid|mac(?![a-z])|addr|uuid|guid|ssid|(cpu|chip|unique|android)_?id"
    r"|(host|device|user|bluetooth|bt)[._]?name|owner|account|build\.(user|host)",
    re.IGNORECASE,
)
_SERIALS = (
    Command("strings", "/sys/firmware/devicetree/base/serial-number"),
    Read("/sys/devices/soc0/serial_number"),
    Read("/etc/machine-id"),
)
_NAMES = 'echo "=$(uname -n)"; echo "=$(id -un)"; echo "=$HOME"'
# They identify nobody, and taking them out would garble the rest.
_COMMONPLACE = {
    *("root", "shell", "user", "admin", "runner", "system", "android", "linux", "ubuntu", "debian", "pi"),
    *("local", "localhost", "unknown", "default", "true", "false", "running", "stopped"),
}
# A word with fewer characters counts only where it stands alone, and never in a node's path.
_UNMISTAKABLE_FROM = 6

_ANYWHERE = (
    (r"(?i)(?<![0-9a-f])[0-9a-f]{2}([:_-])(?:[0-9a-f]{2}\1){4}[0-9a-f]{2}(?![0-9a-f])", "<mac>"),
    (r"(?<![a-z])eng\.[^.\s/]+\.(?=\d)", "eng.<user>."),  # in the fingerprint of a build of one's own
)
_IN_ERRORS_AND_LOGS = (
    # hilbench's own messages about other devices and their users.
    (r"(?s)(Attached: ).*?(?=\. See `hilbench devices`)", r"\1<devices>"),
    (r"(no adb device is called ')[^']*", r"\1<device>"),
    (r"(?<=\. )\S+(?= is [a-z ]+\.( |$))", "<device>"),
    (r"(is in use by ).*", r"\1<someone>"),
    (r"(gave no user id, but: ).*", r"\1<text>"),
    (r"(?i)\b[a-z][a-z+]{1,9}://[^\s'\"`)]+", "<url>"),
    (
        r"(?i)\b([\w-]*(token|secret|passw(or)?d|credential|api_?key|serial)[\w-]*\s*[=:]\s*|bearer )\S+",
        r"\1<secret>",
    ),
    (r"(?i)(?<![\w.+-])[\w.+-]{2,}@[a-z][\w.-]*", "<user@host>"),
    (r"(?i)(?<![\w.-])([\w-]+\.)+(com|net|org|edu|io|lan|local|home|corp|internal)(?![\w-]|\.\w)", "<host>"),
    (r"(?i)(/home/|/Users/|\\Users\\+)[^/\\\n'\"]+", r"\1<user>"),
    (r"(?<![\w.])\d{1,3}(\.\d{1,3}){3}(?!\.?\d)(:\d+)?", "<address>"),
    (
        r"(?i)(?<![\w:])(([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}|[0-9a-f]{4}:[0-9a-f:]*:[0-9a-f]{0,4})(?![\w:])",
        "<address>",
    ),
    (r"(?i)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{24,}\b|\b\d{14,}\b", "<id>"),
    # ssh's, which name the host behind an alias.
    (
        r"(?i)(\b(to host|hostname|connection to|closed by|reset by|, server) )(?!remote|peer|<)[^\s:]+",
        r"\1<host>",
    ),
)


@dataclass
class PrivateWords:
    """Each with what stands in for it. They are never stored."""

    stand_ins: dict[str, str] = field(default_factory=dict)

    def _add(self, word: str, stand_in: str, shortest: int = 2) -> None:
        word = word.strip().lower()
        is_plain_number = word.isdecimal() and (len(word) < 8 or word.endswith("000"))  # as clocks are
        if len(word) >= shortest and word not in _COMMONPLACE and not is_plain_number:
            self.stand_ins.setdefault(word, stand_in)

    def add_serial(self, serial: str) -> None:
        self._add(serial, "<id>", shortest=4)

    def add_address(self, address: str) -> None:
        rest = address.rpartition("://")[2]
        if address.startswith("emu:"):  # a shipped profile's name is no secret
            self._add_folder(os.path.dirname(address.removeprefix("emu:")), "<folder>")
        else:
            for word in (address, rest, *re.split(r"[@/]|:\d+\b|^hdc:", rest)):
                self._add(word, "<device>")

    def add_device(self, target: Target) -> None:
        self.add_serial(target.access.boot_id)
        if not target.emulated:
            self._add_shell_words(target)
        listing, *serials = target.apply([Command("getprop"), *_SERIALS])
        properties = properties_in(listing.text)
        # A phone is named after its model until its owner says otherwise.
        harmless = {
            properties.get(name) for name in ("ro.product.model", "ro.soc.model", "ro.board.platform")
        }
        for name, value in properties.items():
            if _IDENTIFYING_PROPERTY.search(name) and value not in harmless:
                for part in (value, *value.split(",")):
                    self.add_serial(part)
        for serial in serials:
            self.add_serial(serial.value or "")

    def _add_shell_words(self, target: Target) -> None:
        """Its names, and whatever it prints unasked, of which an error may quote the beginning."""
        done = target.run(["sh", "-c", _NAMES])
        for line in map(str.strip, f"{done.stdout}\n{done.stderr}".splitlines()):
            if line.startswith("=/"):
                self._add_folder(line[1:], "<home>")
            elif line.startswith("="):
                self._add(line[1:], "<name>")
            else:
                for part in (line, line[:40]):
                    self._add(part, "<banner>", shortest=4)

    def add_host(self) -> None:
        with contextlib.suppress(KeyError, OSError):  # a user id need not have a name
            self._add(getpass.getuser(), "<user>")
        for name in (platform.node(), platform.node().partition(".")[0]):
            self._add(name, "<host>")
        folders = {
            "<hilbench>": Path(__file__).parents[1],
            "<python>": sys.prefix,
            "<cache>": cache_folder(),
            "<home>": os.path.expanduser("~"),
            "<folder>": Path.cwd(),
            "<temp>": tempfile.gettempdir(),
            "<device-dir>": os.environ.get("HILBENCH_DEVICE_DIR", ""),
        }
        for stand_in, folder in folders.items():
            self._add_folder(str(folder), stand_in)
        for name, value in os.environ.items():
            if is_secret(name):
                self._add(value, "<secret>", shortest=_UNMISTAKABLE_FROM)
            elif name in ("SUDO_USER", "USER", "USERNAME", "LOGNAME"):
                self._add(value, "<user>")
            elif name == "ANDROID_SERIAL" or re.search(r"ADB_SERVER_(ADDRESS|HOST|SOCKET)", name):
                self.add_address(value.removeprefix("tcp:"))
            elif host := re.search(r"://(?:([^/\s]*)@)?([^/:\s@]+)", value):  # a proxy, a mirror, an index
                for word in (*(host[1] or "").split(":"), host[2]):
                    self._add(word, "<url>", shortest=_UNMISTAKABLE_FROM)

    def _add_folder(self, folder: str, stand_in: str) -> None:
        """/tmp and /usr say nothing of anyone."""
        if len(Path(folder).parts) > 2:
            self._add(folder, stand_in)

    def out_of_fact(self, text: str) -> str:
        """For a node's text or a command's answer, whose versions and numbers must stay."""
        return self._without(text, shortest=0)

    def out_of_path(self, path: str) -> str:
        """A user called `dev` or `max` is not named by /dev or by cpu.uclamp.max."""
        return self._without(path, shortest=_UNMISTAKABLE_FROM)

    def out_of_message(self, text: str) -> str:
        """The forms come first, since taking out a known part of one would hide the rest of it."""
        text = self._without(without_secrets(text), shortest=24)
        for pattern, stand_in in _IN_ERRORS_AND_LOGS:
            text = re.sub(pattern, stand_in, text)
        return self.out_of_fact(text)

    def _without(self, text: str, shortest: int) -> str:
        for word in sorted(self.stand_ins, key=len, reverse=True):
            if len(word) >= shortest and word in text.lower():
                alone = rf"(?<![^\W_])(?<!<){re.escape(word)}(?![^\W_])"
                pattern = re.escape(word) if len(word) >= _UNMISTAKABLE_FROM else alone
                text = re.sub(pattern, self.stand_ins[word], text, flags=re.IGNORECASE)
        for pattern, stand_in in _ANYWHERE:
            text = re.sub(pattern, stand_in, text)
        return text
