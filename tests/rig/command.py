"""The `hilbench` command in a process of its own, forked from one that has already paid for the imports."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from hilbench.cli import COMMANDS, main, module_of

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["pytest", __name__, *map(module_of, COMMANDS)])


def run_command(arguments, folder, env, timeout_s=300):
    """Its exit code, stdout and stderr. With `env` it starts afresh, since some variables are read on import."""
    if env:
        command = [sys.executable, "-m", "hilbench", *arguments]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | env, capture_output=True, text=True, timeout=timeout_s
        )
        return done.returncode, done.stdout, done.stderr
    with tempfile.TemporaryDirectory() as scratch:
        streams = Path(scratch, "out"), Path(scratch, "err")
        process = _FORKS.Process(target=_as_the_command, args=(arguments, folder, dict(os.environ), streams))
        process.start()
        process.join(timeout_s)
        process.kill()
        process.join()
        return process.exitcode, *(stream.read_text() for stream in streams)


def _as_the_command(arguments, folder, env, streams):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, stream in enumerate(streams, 1):
        os.dup2(os.open(stream, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    sys.argv = ["hilbench", *arguments]
    main()
