import math
import statistics
from dataclasses import replace

import pytest

from hilbench.errors import InputError
from hilbench.model.compute import dump_compute, load_compute
from hilbench.model.fitting.fit import fit
from hilbench.model.fitting.measurement import Measurement
from hilbench.model.fitting.times import read_times
from hilbench.model.predict import default_policy, predict
from hilbench.results.records import Layer

NETWORKS = ("mobilenet-v2", "unet", "patch-mixer", "small-warper", "tone-mapper", "wide-features")


@pytest.fixture
def truth(reference):
    """A device that the prior knows nothing of."""
    gpu = {"gflops": {"fp32": 90.0, "fp16": 110.0}, "dispatch_us": 200.0, "efficiency": {"depthwise": 0.01}}
    return reference.model_copy(
        update={"units": reference.units | {"gpu": reference.units["gpu"].model_copy(update=gpu)}}
    )


@pytest.fixture
def measure(example, truth):
    def measured(name, side=128, unit="gpu", **conditions):
        graph = example(name, shape=(side, side, 3))
        latency_ms = predict(graph, truth, policy=unit, **conditions).latency_ms
        return Measurement(name, graph, unit, latency_ms, **conditions)

    return measured


@pytest.fixture
def measurements(measure):
    return [measure(name, side) for name in NETWORKS for side in (32, 96, 256)]


def error(compute, measurement):
    predicted = predict(measurement.graph, compute, **measurement.conditions)
    return abs(predicted.latency_ms / measurement.latency_ms - 1)


def test_a_saved_fit_of_one_unit_predicts_other_sizes(measurements, measure, write):
    compute = load_compute(write("fitted.yaml", dump_compute(fit(measurements).compute, "fitted")))
    assert max(error(compute, measure(name, 160)) for name in NETWORKS) < 0.15
    assert (list(compute.units), default_policy(compute)) == (["cpu", "gpu"], "gpu")
    assert [predict(measurements[0].graph, compute, policy=unit).label for unit in ("cpu", "gpu")] == [
        "estimate",
        "calibrated",
    ]


def test_a_base_keeps_its_peaks_and_other_units(measurements, measure, reference):
    compute = fit(measurements, reference).compute
    assert (compute.units["npu"], compute.memory) == (reference.units["npu"], reference.memory)
    assert compute.units["gpu"].gflops == reference.units["gpu"].gflops
    assert max(error(compute, measure(name, 160)) for name in NETWORKS) < 0.1


def test_clocks_threads_and_precisions_are_allowed_for(measurements, measure):
    more = [measure(name, precision="fp16") for name in NETWORKS] + [
        measure(name, clock_share={"gpu": 0.3}) for name in NETWORKS
    ]
    more += [measure(name, unit="cpu", threads=threads) for name in NETWORKS for threads in (1, 4)]
    compute = fit(measurements + more).compute
    assert error(compute, measure("unet", 200, precision="fp16", clock_share={"gpu": 0.6})) < 0.1
    assert error(compute, measure("unet", 200, unit="cpu", threads=2)) < 0.1


def test_a_network_has_no_part_in_its_own_check(measurements):
    spoilt = [
        replace(item, latency_ms=item.latency_ms * 9) if item.network == "unet" else item
        for item in measurements
    ]
    before, after = (
        [check.held_out_ms for check in fit(each).checks if check.measurement.network == "unet"]
        for each in (measurements, spoilt)
    )
    assert before == after


def test_one_wrong_latency_pulls_little(measurements):
    wrong = replace(measurements[1], latency_ms=measurements[1].latency_ms / 1000)
    assert error(fit([measurements[0], wrong, *measurements[2:]]).compute, measurements[1]) < 0.15


def test_one_network_sets_the_scale_and_claims_no_error(measure):
    result = fit([measure("unet")])
    assert error(result.compute, measure("unet")) < 0.02
    assert result.compute.units["gpu"].calibration.error_percent is None


def test_a_per_layer_profile_shows_where_the_time_goes(measure, truth):
    whole = measure("mobilenet-v2")
    steps = predict(whole.graph, truth, policy="gpu").layers
    profiled = replace(whole, layers=[Layer(name=step.name, time_ms=step.time_ms) for step in steps])

    def layer_error(measurement):
        fitted = predict(whole.graph, fit([measurement]).compute, policy="gpu").layers
        return statistics.mean(
            abs(math.log(a.time_ms / b.time_ms)) for a, b in zip(fitted, steps, strict=True)
        )

    assert layer_error(profiled) < layer_error(whole) / 2


def test_real_devices_are_predicted_within_the_bars(latency_folder):
    """With the shipped prior, which has met these devices. benchmarks/model_accuracy.py reports on others."""
    errors = {"cpu": [], "gpu": []}
    for path in sorted(latency_folder.glob("*.csv")):
        for check in fit(read_times(path).usable).checks:
            errors[check.measurement.unit].append(abs(check.error))
    assert statistics.median(errors["cpu"]) <= 0.09
    assert statistics.median(errors["gpu"]) <= 0.15


@pytest.fixture
def times(write, tmp_path):
    (tmp_path / "nets").mkdir()
    write("nets/a b.yaml", "input: 8x8x3\nlayers: [{op: relu}]")

    def read(text, encoding="utf-8"):
        (tmp_path / "times.csv").write_bytes(text.encode(encoding))
        return read_times(tmp_path / "times.csv")

    return read


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "model,shape,unit,latency_ms\nnets/a b.yaml,4x2x3,gpu,12.5",
        'sep=;\r\nModel;Shape;Unit;Latency (ms);Note\r\n\r\nnets\\a b.yaml;4 X 2 X 3;GPU;12,5;"a;b"\r\n;;;;\r\n',
        'Bench, day 2\n\n"latency_ms", "unit", "model", "shape"\n# warm\n0.0125 s, gpu, "nets/a b.yaml", "4,2,3"\n',
        "\tmodel\tshape\tunit\tlatency_ms\n0\tnets/a b.yaml\t4x2x3\tgpu\t1.25e1\n\tAverage\t\t\t12.5\n",
    ],
)
def test_a_csv_as_people_save_it(times, text, encoding):
    (measurement,) = times(text, encoding).usable
    assert (measurement.unit, measurement.latency_ms, measurement.graph.flops) == ("gpu", 12.5, 24)


def test_a_row_without_a_latency_is_skipped_aloud(times):
    read = times("model,unit,latency_ms\nnets/a b.yaml,cpu,N/A\nnets/a b.yaml,cpu,3")
    assert len(read.usable) == 1
    assert "times.csv:2" in read.skipped[0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("nets/a b.yaml,,gpu,12,5", "times.csv:2: more cells"),
        ('nets/a b.yaml,,gpu,"1,234"', "ambiguous"),
        ("nets/a b.yaml,,gpu,-1", "times.csv:2: latency_ms"),
        ("nets/a b.yaml,,tpu,1", "unknown value 'tpu'"),
        ("nets/a b.yaml,,,1", "unit: this key is required"),
        ("nets/ab.yaml,,gpu,1", "Did you mean 'a b.yaml'"),
        ("", "no measurement"),
    ],
)
def test_mistakes_in_a_csv(times, rows, message):
    with pytest.raises(InputError, match=message):
        times(f"model,shape,unit,latency_ms\n{rows}")


def test_a_latency_in_unknown_units_is_not_guessed(times):
    with pytest.raises(InputError, match="no column 'latency_ms'"):
        times("model,shape,unit,latency\nnets/a b.yaml,,gpu,1")


def test_a_misspelt_column_is_not_ignored(times):
    with pytest.raises(InputError, match=r"no column 'shape'. Rename 'inputshape'"):
        times("model,input_shape,unit,latency_ms\nnets/a b.yaml,4x4x3,gpu,1")


@pytest.mark.parametrize("written", ["1,250.25", "1.250,25", "1 250,25", "1'250.25 ms", "1250.250"])
def test_grouped_digits(times, written):
    assert times(f"model;unit;latency_ms\nnets/a b.yaml;gpu;{written}").usable[0].latency_ms == 1250.25
