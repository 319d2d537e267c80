"""One stream has a quicker loop of its own, which must give what the loop for several gives."""

import pytest

from hilbench.emulator import sharing
from tests.rig.scenarios import emulated, model, run_on


@pytest.mark.parametrize(
    "load", [{}, {"rate": 30}, {"rate": 150, "arrivals": "poisson"}], ids=["flat out", "paced", "queueing"]
)
def test_a_stream_alone_runs_as_it_would_in_the_shared_loop(tmp_path, monkeypatch, load):
    def samples_and_telemetry(name):
        (tmp_path / name).mkdir()
        sections = {"workload": model(), "load": load, "measure": {"duration": 3}}
        run = run_on(emulated(), tmp_path / name, **sections)
        return [
            (run.case_folder(run.cases[0]) / file).read_text() for file in ("samples.csv", "telemetry.csv")
        ]

    alone = samples_and_telemetry("alone")
    monkeypatch.setattr(
        sharing, "_run_alone", lambda soc, job, *rest: sharing._run_sharing(soc, [job], *rest)
    )

    assert alone[0].count("measure") > 80
    assert samples_and_telemetry("shared") == alone
