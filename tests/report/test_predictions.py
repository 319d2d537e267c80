"""A report says how far its predictions can be trusted."""

import html

import pytest

from hilbench.report import render
from tests.explanation.cases import prediction, timed
from tests.report.synthetic import write_run


@pytest.mark.parametrize("format_name", ["table", "md", "html"])
def test_a_prediction_comes_with_its_interval_and_its_limits(format_name, tmp_path):
    sound = prediction() | {"label": "calibrated", "interval_ms": (4.5, 5.6), "fitted_to_this_case": True}
    rough = prediction() | {"label": "rough", "interval_ms": (2, 12.5), "outside": ["No probe had <LSTM>."]}
    run = write_run(tmp_path / "run", timed(5, "seen", prediction=sound), timed(5, "new", prediction=rough))
    raw = render(run, format_name)
    report = " ".join(html.unescape(raw).split())

    assert "4.50 to 5.60" in report and "2.00 to 12.5" in report and "Nine in ten P50s" in report
    assert "seen: The profile was fitted to this very model" in report
    assert "new: It lies outside what was probed. No probe had <LSTM>." in report
    assert format_name == "table" or "<LSTM>" not in raw


def test_a_prediction_from_before_there_were_intervals_claims_none(tmp_path):
    report = render(write_run(tmp_path / "run", timed(prediction=prediction())), "table")
    assert "predicted 5.00 ms" in " ".join(report.split()) and "likely" not in report
