import contextlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilbench.errors import InputError
from hilbench.inputs.document import parse_document
from hilbench.inputs.text import decode
from hilbench.inputs.units import format_hz, format_ms, parse_hz, parse_seconds, parse_shape
from hilbench.protocol import Decoder, Exit, Output, Sample
from hilbench.scenario.load import scenario_from

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)


@pytest.mark.parametrize(
    "text", ["1.8GHz", "1.8 ghz", "1,8 GHz", "1800MHz", " 1800000 kHz ", "1.8e9", 1_800_000_000, 1.8e9]
)
def test_frequencies(text):
    assert parse_hz(text) == 1_800_000_000


@pytest.mark.parametrize(
    "text", ["", "GHz", "-1GHz", "1,800 MHz", "nan", "inf", "1e999", True, "1 8GHz", "١٢"]
)
def test_what_is_no_frequency(text):
    with pytest.raises(ValueError, match="'"):
        parse_hz(text)


def test_times_and_shapes():
    assert [parse_seconds(text) for text in ("10min", "250 µs", "1,5 s", 3)] == pytest.approx(
        [600, 250e-6, 1.5, 3]
    )
    assert {parse_shape(shape) for shape in ("224x224x3", "224 X 224 X 3", "[224, 224, 3]")} == {
        parse_shape([224, 224, 3])
    }


@seeded
@given(st.integers(1, 9_999_999_999))
def test_a_formatted_frequency_reads_back(freq_hz):
    assert parse_hz(format_hz(freq_hz)) == freq_hz


@seeded
@given(
    st.lists(
        st.sampled_from(
            [
                *"{}[]:,-&*!|>'\"\n\t #?",
                "workload",
                "runtime",
                "command",
                "sweep",
                "lock",
                "gpu",
                "1",
                "all",
                "variants",
                "exclude",
                ": ",
                "\n  ",
            ]
        ),
        max_size=30,
    )
)
def test_any_text_is_a_scenario_or_a_clear_error(parts):
    with contextlib.suppress(InputError):
        assert scenario_from(parse_document(decode("".join(parts).encode()), "s.yaml", Path())).cases()


def test_the_protocol_keeps_microseconds_of_a_wall_clock():
    decoder = Decoder()
    assert decoder.decode("@hb anchor 1735689600.000001 812.34") == []
    assert decoder.decode("no newline@hb sample - 1735689601,000002 1735689601,000005") == [
        Output("no newline"),
        Sample(813_340_001_000, 3000),
    ]
    assert decoder.decode("@hb exit 3") == [Exit(3)]
    assert decoder.decode("@hb sample is a word") == [Output("@hb sample is a word")]


def test_a_time_that_rounds_up_keeps_three_digits():
    assert [format_ms(ms) for ms in (9.996, 99.96, 0.9996, 9.994)] == ["10.0", "100", "1.00", "9.99"]
