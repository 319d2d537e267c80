"""A trace file, whatever wrote it and however it is packed."""

import io
import re
import zipfile
import zlib
from pathlib import Path

from hilbench.errors import InputError
from hilbench.inputs.text import MIB, decode, read_bytes
from hilbench.tracing import ftrace, perfetto
from hilbench.tracing.events import Collector
from hilbench.tracing.signals import Trace

MAX_BYTES = 512 * MIB  # packed, and unpacked

# gzip, or zlib's stream alone (hitrace -z) or after a few words (atrace -z).
_PACKED = re.compile(rb"(?=\x1f\x8b)|(?:[ -~\r\n]{0,200}?TRACE:(\r*)\n)?(?=x[\x01\x9c\xda])")
_BINARY = re.compile(rb"[\x00-\x08]")


def read_trace(path: Path) -> Trace:
    data, collector = read_bytes(path, MAX_BYTES), Collector()
    unpacker = _Unpacker(collector)
    try:
        data = unpacker.unpack(unpacker.unpack(data))  # an archive may hold a packed trace
        if data[:1] == bytes([perfetto.PACKET_TAG]) and _BINARY.search(data[:4096]):
            kind = "perfetto"
            perfetto.collect(data, collector, unpacker.inflate)
        else:
            kind = "ftrace"
            ftrace.collect(decode(data), collector)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (zlib.error, zipfile.BadZipFile, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"{path}: cannot be unpacked: {error}") from error
    if not collector.counts:
        raise InputError(
            f"{path}: no kernel events. hilbench reads Perfetto traces, and the text of atrace, systrace and hitrace"
        )
    return collector.trace(kind)


class _Unpacker:
    """Holds all that one file unpacks to within the limit."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._room = MAX_BYTES

    def unpack(self, data: bytes) -> bytes:
        if data.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                largest = max(archive.infolist(), key=lambda member: member.file_size)
                with archive.open(largest) as file:
                    return self._counted(file.read(self._room + 1))
        if packed := _PACKED.match(data):
            # Through a terminal, `adb shell` puts a carriage return before each line feed.
            return self.inflate(data[packed.end() :].replace((packed[1] or b"") + b"\n", b"\n"))
        return data

    def inflate(self, data: bytes) -> bytes:
        stream = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)  # either header
        inflated = self._counted(stream.decompress(data, self._room + 1))
        self._collector.incomplete |= not stream.eof
        return inflated

    def _counted(self, data: bytes) -> bytes:
        self._room -= len(data)
        if self._room < 0:
            raise InputError(f"it unpacks to more than the limit of {MAX_BYTES // MIB} MiB")
        return data
