"""A calibration, from the lease on the device to the written profile."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hilbench.calibration.campaign import Campaign
from hilbench.calibration.costs import ProbedCosts
from hilbench.calibration.prober import OnProbe, Prober
from hilbench.calibration.probes import drawn
from hilbench.calibration.subject import Subject
from hilbench.calibration.survey import Survey, survey
from hilbench.calibration.writers import write
from hilbench.errors import InputError, LinkError
from hilbench.libraries.cache import store_text
from hilbench.measure.resuming import check_same_devices
from hilbench.measure.run import open_folder, planned
from hilbench.measure.session import DeviceSession, RunOptions
from hilbench.model.compute import Compute, check_replaceable, compute_in, dump_compute
from hilbench.model.profiles import calibrated_compute, kept_profile, shipped_compute
from hilbench.profile import load_profile, profile_document
from hilbench.results.folder import Run, RunFolder, load_run, write_atomically
from hilbench.results.lock import FolderLock


@dataclass(frozen=True)
class CalibratedUnit:
    """A simulator has no `costs`. `left_out` counts the probes that were not used, by the reason."""

    compute: Compute
    survey: Survey
    costs: ProbedCosts | None
    left_out: Mapping[str, int]
    spent_s: float


@dataclass(frozen=True)
class CalibrationRun:
    """`kept` is the copy of the profile that later runs on such a device find."""

    subject: Subject
    found: CalibratedUnit
    device: Mapping[str, Any]
    folder: Path
    profile: Path
    kept: Path | None


def calibrate(
    subject: Subject,
    profile: Path,
    options: RunOptions,
    budget_s: float,
    on_probe: OnProbe = lambda probes, spent_s: None,
) -> CalibrationRun:
    """Whatever is raised, the device has been put back, and the run folder has the probes to go on from.

    With `options.resume`, it goes on with the calibration in `options.output`.
    """
    check_replaceable(profile)
    if not profile.parent.is_dir() or profile.is_dir() or not os.access(profile.parent, os.W_OK):
        raise InputError(f"-o {profile}: name a file in a folder that exists and can be written")
    with tempfile.TemporaryDirectory(prefix="hilbench-") as scratch, FolderLock() as lock:
        earlier = _earlier_run(subject, options, lock)
        scenario = subject.scenario(write(drawn("dispatch", 0), Path(scratch, f"first{subject.suffix}")))
        with planned(scenario, options) as (session,):
            if session.error:
                raise session.error
            if earlier:
                check_same_devices(
                    earlier, [session.facts | {"address": earlier.manifest.devices[0]["address"]}]
                )
            calibrated_compute(session.facts)  # one that is damaged could not be added to
            session.check()
            known = _earlier_profile(profile, session.facts) or session.compute
            session.lease()
            folder = RunFolder(earlier.path) if earlier else _new_folder(subject, session, lock)
            options.observer.run_started(folder.path, 0, 0)
            reconnects, probes = 0, 0
            while True:
                try:
                    with session.working(folder):
                        found = _probed(Prober(session, subject, Path(scratch), on_probe), known, budget_s)
                    break
                except LinkError as error:
                    before, probes = probes, len(folder.read_manifest().cases)
                    reconnects = reconnects + 1 if probes == before else 0
                    if not session.waits_after(error, reconnects):
                        raise
    write_atomically(profile, _text(known, subject, found, profile.stem, session.facts))
    kept = _keep(known, subject, found, session)
    return CalibrationRun(subject, found, session.facts, folder.path, profile, kept)


def _probed(prober: Prober, known: Compute | None, budget_s: float) -> CalibratedUnit:
    runtime, surveyed = prober.subject.runtime, survey(prober)
    own, shipped = known and known.for_runtime(runtime), shipped_compute(prober.session.facts)
    campaign = Campaign(prober, surveyed, own, shipped)
    costs = None if surveyed.simulator else campaign.run(budget_s)
    prober.save(f"{len(prober.cases)} probes calibrated {runtime} on the {prober.subject.unit}.")
    compute = costs.compute(runtime, surveyed.first) if costs else campaign.start
    return CalibratedUnit(compute, surveyed, costs, campaign.left_out, prober.spent_s)


def _keep(
    known: Compute | None, subject: Subject, found: CalibratedUnit, session: DeviceSession
) -> Path | None:
    """The profile is written by now, so a copy that cannot be is no reason to fail."""
    if not (kept := kept_profile(session.facts)):
        return None
    text = _text(calibrated_compute(session.facts) or known, subject, found, kept.stem, session.facts)
    try:
        store_text(kept, text)
    except InputError:
        session.observer.notice(
            f"{kept} cannot be written, so later runs need --profile. HILBENCH_PROFILES can name another folder."
        )
        return None
    return kept


def _earlier_run(subject: Subject, options: RunOptions, lock: FolderLock) -> Run | None:
    if not (options.resume and options.output):
        return None
    run = load_run(options.output)
    lock.take(run.path)
    if not run.manifest.is_calibration:
        raise InputError(f"{run.path} cannot be resumed: it is no calibration")
    if run.manifest.fingerprint != subject.fingerprint:
        raise InputError(
            f"{run.path} cannot be resumed: it was made with another runtime, backend, number of threads, "
            "lock or setting, or with other probes"
        )
    return run


def _new_folder(subject: Subject, session: DeviceSession, lock: FolderLock) -> RunFolder:
    folder = open_folder(session.scenario, session.options, [session], [], lock)
    folder.write_manifest(folder.read_manifest().model_copy(update={"fingerprint": subject.fingerprint}))
    return folder


def _earlier_profile(path: Path, device: Mapping[str, Any]) -> Compute | None:
    """Its other runtimes and units are kept."""
    if not (path.is_file() and path.stat().st_size):
        return None
    socs = load_profile(path).soc
    if socs and device.get("soc") not in socs:
        raise InputError(
            f"{path} is the profile of {socs[0]}, and this is {device.get('soc')}. Write to another file"
        )
    return compute_in(profile_document(path))


def _text(
    others: Compute | None, subject: Subject, found: CalibratedUnit, name: str, device: Mapping[str, Any]
) -> str:
    """Where nothing else is known of the device, this runtime's roofline is the estimate for the others."""
    roofline = found.costs.roofline if found.costs else found.compute
    general = others or roofline.with_unit(
        subject.unit, corrections=None, fuses=None, supported_operators=(), unsupported_operators=()
    )
    own = found.compute
    if earlier := general.runtimes.get(subject.runtime):
        # This calibration may have started from another profile, which lacks some of this one's.
        calibrated = {
            key: unit for key, unit in earlier.units.items() if key != subject.unit and unit.corrections
        }
        memory = max(own.memory, earlier.memory, key=lambda each: each.usable_gbps)
        own = own.model_copy(update={"units": own.units | calibrated, "memory": memory})
    return dump_compute(general.with_runtime(subject.runtime, own), name, device.get("soc"))
