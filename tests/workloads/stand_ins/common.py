"""What the stand-ins share. They run on the rig's phone, under the system's Python, with no packages.

Each checks its arguments as the real program does, and notes them in CALLS. $STAND_IN picks a misbehaviour.
"""

import array
import json
import os
import signal
import sys
import time

CALLS = "/data/local/tmp/calls.jsonl"
LOGCAT = "/data/local/tmp/logcat"
MODE = os.environ.get("STAND_IN", "")


def begin():
    with open(CALLS, "a") as calls:
        print(json.dumps([os.path.basename(sys.argv[0]), *sys.argv[1:]]), file=calls)
    if MODE in ("segfault", "hang"):
        print("last words", flush=True)
        os.kill(os.getpid(), signal.SIGSEGV) if MODE == "segfault" else time.sleep(600)


def log(tag, message, pid=None):
    with open(LOGCAT, "a") as file:
        print(f"01-02 03:04:05.678 {pid or os.getpid():5} {os.getpid():5} I {tag:8}: {message}", file=file)


def can_load(library):
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    return any(os.path.exists(os.path.join(folder, library)) for folder in folders)


def doubled(content):
    """What the model of the output checks computes."""
    factor = 3 if MODE == "wrong" else 2
    return array.array("f", (factor * value for value in array.array("f", content))).tobytes()
