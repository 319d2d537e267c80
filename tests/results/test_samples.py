import numpy as np
import pytest

from hilbench.errors import InputError
from hilbench.results.samples import read_samples, read_telemetry
from tests.report.synthetic import case, write_run

HEADER = "round,attempt,stream,phase,scheduled_ns,start_ns,duration_ns\n"


@pytest.fixture
def stored(tmp_path):
    run = write_run(tmp_path / "run", case([]))

    def store(text, name="samples.csv"):
        (run.path / "cases" / "case-0" / name).write_bytes(text.encode())
        return run, run.cases[0]

    return store


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_the_measured_calls_of_each_rounds_last_attempt_count(stored, line_end):
    rows = "1,1,0,measure,,0,9000000\n1,2,0,warmup,,1,8000000\n1,2,0,measure,,2,1000000\n"
    rows += "2,1,1,measure,,3,7000000\n2,1,0,measure,4000000,5000000,2000000\n2,1,0,meas"
    samples = read_samples(*stored((HEADER + rows).replace("\n", line_end)))
    assert samples.measured().latency_ms.tolist() == [1, 3]
    assert samples.measured(1).latency_ms.tolist() == [7]
    assert samples.has_timestamps


def test_samples_without_timestamps(stored):
    samples = read_samples(*stored(HEADER + "1,1,0,measure,,,2500000\n"))
    assert (samples.latency_ms.tolist(), samples.has_timestamps) == ([2.5], False)


@pytest.mark.parametrize("text", ["", HEADER])
def test_an_empty_or_absent_file_has_no_rows(stored, text):
    assert len(read_samples(*stored(text))) == 0
    assert read_telemetry(*stored(text)) == {}


@pytest.mark.parametrize(
    "text",
    [HEADER + "1,1,0,measure,,5,fast\n", HEADER + "1,1,0\n", HEADER + "1,1,0,measure,,5,\n", "a,b\n1,2\n"],
)
def test_damage_names_the_file(stored, text):
    with pytest.raises(InputError, match=r"samples\.csv is damaged"):
        read_samples(*stored(text))


def test_telemetry_is_sorted_by_time_and_keeps_its_gaps(stored):
    text = (
        'round,attempt,time_ns,a,"b,c",d\n1,1,5,9,9,9\n1,2,2000000000,,,\n1,2,1000000000,1,,3\n2,1,7,4,5,6\n'
    )
    telemetry = read_telemetry(*stored(text, "telemetry.csv"))
    assert telemetry[1].time_s.tolist() == [1, 2]
    np.testing.assert_equal(telemetry[1].columns, {"a": [1, np.nan], "b,c": [np.nan] * 2, "d": [3, np.nan]})
    assert telemetry[2].get("b,c").tolist() == [5]
