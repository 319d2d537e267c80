"""`am`, `pm`, `logcat`, `log`, `pidof` and `run-as`, and an app whose extras say how it behaves."""

import os
import shutil
import signal
import sys
import time

import benchmark_model
from common import LOGCAT, begin, log

HOME = "/data/local/tmp/apps"


def read(path):
    if not os.path.exists(path):
        return ""
    with open(path) as file:
        return file.read()


def logcat(*words):
    if "-c" in words:
        open(LOGCAT, "w").close()
    elif "-d" in words:
        print(read(LOGCAT), end="")
    else:
        assert words == ("-v", "threadtime", "-T", "1")
        shown = max(len(read(LOGCAT).splitlines()) - 1, 0)
        while True:
            for line in read(LOGCAT).splitlines()[shown:]:
                print(line, flush=True)
                shown += 1
            time.sleep(0.05)


def pm(verb, *words):
    if verb == "install":
        package = read(words[-1]).split()[0]
        if "." not in package:
            sys.exit("Failure [INSTALL_PARSE_FAILED_NOT_APK]")
        os.makedirs(f"{HOME}/{package}", exist_ok=True)
        shutil.copy(words[-1], f"{HOME}/{package}/base.apk")
        print("Success")
    elif os.path.exists(f"{HOME}/{words[0]}/base.apk"):
        print(f"package:{HOME}/{words[0]}/base.apk")


def pidof(package):
    pid = read(f"{HOME}/{package}/pid")
    print(pid)
    sys.exit(not pid)


def am(verb, *words):
    if verb == "force-stop":
        if pid := read(f"{HOME}/{words[0]}/pid"):
            os.remove(f"{HOME}/{words[0]}/pid")
            os.kill(int(pid), signal.SIGKILL)
        return
    extras = {
        words[at + 1]: words[at + 2]
        for at, word in enumerate(words)
        if word in ("-e", "--es", "--ei", "--ez")
    }
    package, name = (words[words.index("-n") + 1] if verb == "start" else words[-1]).split("/")
    if name == ".Absent":
        print(f"Error type 3\nError: Activity class {{{package}/{name}}} does not exist.")  # and status 0
    elif verb == "instrument":
        live(package, extras)
        os.remove(f"{HOME}/{package}/pid")
        print("FAILURES!!!" if extras.get("then") == "fail" else "OK (1 test)")
    elif not os.fork():
        os.setsid()
        os.closerange(0, 64)
        live(package, extras)
        time.sleep(600)


def live(package, extras):
    with open(f"{HOME}/{package}/pid", "w") as file:
        file.write(str(os.getpid()))
    log("ActivityManager", f"Start proc {os.getpid()}:{package}/u0a1 for activity", pid=1)
    log("Other", "took 999 ms", pid=2)
    if "args" in extras:
        benchmark_model.main(
            extras["args"].split(" "), lambda line: [log("tflite", part) for part in line.split("\n")]
        )
    if "model" in extras:
        assert os.path.exists(extras["model"])
        log(
            "tflite",
            "Replacing 3 out of 4 node(s) with delegate (TfLiteGpuDelegateV2) node, yielding 2 partitions.",
        )
    if "neighbour" in extras:
        log("ActivityManager", f"ANR in {package}.other", pid=1)
        time.sleep(1.5)
    for run in range(int(extras.get("runs", 0))):
        log("Bench", f"took {run + 1} ms")
    with open(f"{HOME}/{package}/times.txt", "a") as file:
        file.write("took 7 ms\n" * 4)
    then = extras.get("then")
    if then == "crash":
        for line in ("FATAL EXCEPTION: main", f"Process: {package}, PID: 9", "java.lang.OutOfMemoryError"):
            log("AndroidRuntime", line)
    elif then == "anr":
        log("ActivityManager", f"ANR in {package} ({package}/.Main)", pid=1)
    elif then != "hang":
        log("Bench", "all done")


def run_as(package, *command):
    os.chdir(f"{HOME}/{package}")
    os.execvp(command[0], command)


tool = os.path.basename(sys.argv[0])
if tool in ("am", "pm"):
    begin()
tools = {"logcat": logcat, "log": lambda _, tag, text: log(tag, text), "run-as": run_as}
(tools | {"pm": pm, "am": am, "pidof": pidof})[tool](*sys.argv[1:])
