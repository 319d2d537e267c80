"""`hilbench doctor`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from hilbench.addresses import REPLAY, choose_address
from hilbench.cli import new_app
from hilbench.cli.options import DeviceOption, JsonOption, ProfileOption, WaitOption
from hilbench.cli.output import as_argument, console, print_json, say
from hilbench.doctor.bug_report import BugReport, bug_report, load_bug_report
from hilbench.doctor.diagnosis import diagnose, exit_code
from hilbench.doctor.examination import TIMEOUT_S, Examination
from hilbench.doctor.observations import Observations
from hilbench.errors import ExitCode, InputError
from hilbench.measure.session import RunOptions
from hilbench.report.files import show
from hilbench.report.views.diagnosis import view
from hilbench.results.folder import write_atomically
from hilbench.results.records import FORMAT

app = new_app()


@app.command("doctor")
def doctor(
    device: DeviceOption = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save a file for a bug report, without serial numbers or secrets."),
    ] = None,
    timeout: Annotated[
        float,
        typer.Option(
            metavar="SECONDS",
            min=1,
            max=3600,
            help="How long the device or a program may stay silent. More also lengthens the doctor's minute.",
        ),
    ] = TIMEOUT_S,
    profile: ProfileOption = None,
    wait: WaitOption = 0.0,
    as_json: JsonOption = False,
) -> None:
    """Try each of a device's abilities, and say what works and what to do about the rest.

    It ends within a minute, downloads nothing, and leaves the device as it was found. `-d replay:FILE` shows a saved
    file again.

    ```
    hilbench doctor -d 1A2B3C
    hilbench doctor -d 1A2B3C --save report.json
    hilbench doctor -d replay:report.json
    ```
    """
    if save and save.exists():
        raise InputError(f"{save} exists already; name another file")
    if device and (address := choose_address(device)).startswith(REPLAY):
        report = _replayed(Path(address.removeprefix(REPLAY)))
        code = _show(report, address, None, as_json)
        if save:
            _save(report, save)
    else:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the pushed files are removed
        examination = Examination(RunOptions(profile=profile, wait_s=wait), timeout, _announce)
        seen = examination.run(device)
        _announce("")
        code = _show(seen, examination.address, as_argument(examination.address), as_json)
        if save:
            _save(bug_report(seen, examination.private), save)
    raise typer.Exit(code)


def _replayed(path: Path) -> BugReport:
    report = load_bug_report(path)
    say(f"Replaying what hilbench {report.host.get('hilbench')} saw. {report.note}".strip())
    for difference in report.differences():
        say(f"Since it was saved: {difference}.")
    return report.diagnosed_anew()


def _announce(name: str) -> None:
    """On a terminal, in one line that the next overwrites."""
    if (stderr := console(stderr=True)).is_terminal:
        print(f"{f'Trying {name}...' if name else '':<40}", end="\r", file=stderr.file, flush=True)


def _show(seen: Observations, address: str, as_typed: str | None, as_json: bool) -> ExitCode:
    diagnosis = diagnose(seen, as_typed)
    if as_json:
        print_json({"format": FORMAT, "address": address or None, **diagnosis.model_dump(mode="json")})
    else:
        show(view(address, diagnosis))
    code = exit_code(seen, diagnosis)
    if "cleanup" not in seen.trials or code == ExitCode.INTERRUPTED:
        say("The other checks were not tried.")
    return code


def _save(report: BugReport, path: Path) -> None:
    write_atomically(path, report.as_text())
    say(f"Saved {path}. It is plain text, so you can read it before you pass it on.")
