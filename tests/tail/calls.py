"""calls.c for the Python runner's loops. As on a device, it imports nothing else of hilbench."""

import hashlib
import itertools
import mmap
import sys
import threading

from loop import pacing, timing

PAGES, PAGE = 40, 65536


def spin():
    data = bytes(1 << 24)
    while True:
        hashlib.sha256(data)  # without the GIL


def call():
    until_ns = timing.now_ns() + call_ns
    while timing.now_ns() < until_ns:
        pass
    if call_ns and next(made) % 5 == 0:
        with mmap.mmap(-1, PAGES * PAGE) as memory:
            memory.madvise(mmap.MADV_NOHUGEPAGE)
            for page in range(PAGES):
                memory[page * PAGE] = 1


if __name__ == "__main__":
    call_us, threads, _, calls, *flags = sys.argv[1:]
    call_ns, made = int(call_us) * 1000, itertools.count(1)
    for _ in range(int(threads) - 1):
        threading.Thread(target=spin, daemon=True).start()
    if flags:
        pacing.stream_in_turn(call, int(calls), "", flags)
    else:
        timing.stream_samples(call, int(calls), "")
