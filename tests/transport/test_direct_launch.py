"""A line that needs no shell is timed without one, and does all that it did with one."""

import os
import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hilbench
from hilbench.device.shell.timer import plain_words
from tests.rig.scenarios import command, write_scenario

PLAIN = ["/bin/true", " ./bench -n 5 --mode=a,b\n", "b 'two words' \"it's\" '$HOME *' '' naïve", "b 'a\nb'"]
FOR_A_SHELL = [
    *(
        "",
        "a | b",
        "a; b",
        "a\nb",
        "a &",
        "a >out",
        "a <in",
        "a $B",
        'a "$B"',
        "a `b`",
        "a *",
        "a ?",
        "a [b]",
    ),
    *("a ~", "a {b,c}", "a # b", "a\\ b", "A=1 b", "(a)", "! a", "a 'open", "-a", "a\rb", "a " * 3000),
]


@pytest.mark.parametrize("line", FOR_A_SHELL, ids=range(len(FOR_A_SHELL)))
def test_anything_but_words_needs_a_shell(line):
    assert plain_words(line) is None


def words_by(shell, line):
    done = subprocess.run([shell, "-c", f"printf '%s\\0' {line.strip()}"], capture_output=True, check=True)
    return done.stdout.decode().split("\0")[:-1]


@pytest.mark.parametrize("line", PLAIN)
@pytest.mark.parametrize("shell", [name for name in ("sh", "bash", "mksh") if shutil.which(name)])
def test_the_words_are_those_that_a_shell_finds(shell, line):
    assert plain_words(line) == words_by(shell, line)


@settings(deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(st.text("ab '\"\t=,-%$\\*{}~#;", max_size=12))
def test_no_other_line_passes_for_plain(arguments):
    if words := plain_words(f"program {arguments}"):
        assert words == words_by("sh", f"program {arguments}")


def measured(folder, line, sampler, device="local", **keys):
    measure = {"warmup": 0, "iterations": 2, "sampler": sampler}
    scenario = write_scenario(
        folder, workload=command(line, **keys), measure=measure, conditions={"max_busy": "off"}
    )
    run = hilbench.run(scenario, device, folder / sampler)
    (case,) = run.cases
    output = run.case_folder(case) / "output.txt"
    failures = [each.message for each in case.findings if each.code == "workload-failed"]
    return case.software.get("launch"), (case.latency_ms.n, failures, output.exists() and output.read_text())


@pytest.mark.parametrize(
    ("line", "is_direct"),
    [
        ("./script 'two words' \"it's\"", True),
        ("script on the path", True),
        ("/bin/sh -c 'echo failed; exit 7'", True),
        ("./script $GREETING", False),
        ("echo -e a builtin", False),
        ("./without-interpreter", False),
        ("./foreign", False),
        ("./scenario.yaml", False),
        ("no-such-program", False),
    ],
)
def test_a_command_does_the_same_as_under_the_shells_timer(tmp_path, line, is_direct):
    programs = {
        "script": b'#!/bin/sh\nprintf "[%s]" "$0" "$@" "$GREETING" "$PWD"; echo\n',
        "without-interpreter": b"echo a script\n",
        "foreign": b"\x7fELF\x02\x01\x01" + bytes(200),
    }
    for name, content in programs.items():
        (tmp_path / name).write_bytes(content)
        (tmp_path / name).chmod(0o755)
    env = {"GREETING": "hello", "PATH": f"{tmp_path}:{os.defpath}"}

    (launch, native), (by_shell, shell) = (
        measured(tmp_path, line, each, env=env) for each in ("native", "shell")
    )

    assert (launch, by_shell) == ("direct" if is_direct else None, None)
    assert native == shell and native[2]


def test_a_phones_shell_keeps_its_builtins(phone, tmp_path):
    """mksh has `print`, whatever program has that name too."""
    phone.install("print", "#!/system/bin/sh\necho a program\n")

    for line, launch, output in [("print a builtin", None, "a builtin\n"), ("basename a/b", "direct", "b\n")]:
        (folder := tmp_path / line[:5]).mkdir()
        assert measured(folder, line, "native", phone.address) == (launch, (2, [], output * 2))
