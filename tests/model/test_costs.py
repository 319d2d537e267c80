import pytest

from hilbench.errors import InputError
from hilbench.inputs import shipped
from hilbench.model.compute import dump_compute, load_compute
from hilbench.model.predict import predict
from hilbench.scenario.scheduler import Options

CONV = "{op: conv, kernel: 5, channels: 256}"


def test_each_side_of_the_roofline_follows_its_own_clock(table, reference):
    def slowdown(graph, clock):
        top, half = (
            predict(graph, reference, policy="gpu", clock_share=share).layers[0]
            for share in ({}, {clock: 0.5})
        )
        return top.bound, round(half.time_ms / top.time_ms, 1)

    conv, dense = table("64x64x256", CONV), table("8192", "{op: dense, channels: 8192}")
    assert (slowdown(conv, "gpu"), slowdown(conv, "ddr")) == (("compute", 2.0), ("compute", 1.0))
    assert slowdown(dense, "ddr")[0] == "memory"
    assert slowdown(dense, "ddr")[1] >= 1.9 > 1.2 >= slowdown(dense, "gpu")[1]


@pytest.mark.parametrize(
    ("shape", "row", "fastest"),
    [
        ("64x64x256", CONV, "npu"),
        ("512x1024", "{op: dense, channels: 1024}", "npu"),
        ("100x256", "{op: lstm}", "cpu"),
        ("256x256x16", "{op: gather}", "cpu"),
        ("56x56x64", "{op: conv, dynamic: true}", "cpu"),
        ("4x4x4", "{op: relu}", "cpu"),
    ],
)
def test_what_suits_an_npu(table, reference, shape, row, fastest):
    graph = table(shape, row)
    times = {unit: predict(graph, reference, policy=unit).layers[0].time_ms for unit in ("cpu", "npu")}
    assert min(times, key=times.get) == fastest


def test_a_tiny_operator_is_bound_by_its_dispatch(table, reference):
    assert predict(table("4x4x4", "{op: relu}"), reference, policy="gpu").layers[0].bound == "dispatch"


def test_a_workgroup_should_fill_whole_warps(table, reference):
    graph = table("64x64x64", CONV)
    times = {
        size: predict(graph, reference, policy="gpu", options=Options(workgroup=size)).latency_ms
        for size in (16, 64, 65, "tuned")
    }
    assert times["tuned"] < times[64] < times[65] < times[16]


def test_a_hand_off_through_the_cache_is_ten_times_cheaper(table, reference):
    def copying_ms(llc_mb):
        compute = reference.model_copy(
            update={"memory": reference.memory.model_copy(update={"llc_mb": llc_mb})}
        )
        step = predict(table("128x128x32", CONV), compute, policy="gpu").layers[0]
        return step.handoff_ms - reference.units["gpu"].wake_us / 1e3

    assert copying_ms(0) == pytest.approx(10 * copying_ms(8))


def test_another_layout_adds_a_conversion(table, reference):
    alike = reference.units | {"gpu": reference.units["gpu"].model_copy(update={"layout": "nhwc"})}
    graph = table("128x128x32", CONV)
    converted, direct = (
        predict(graph, compute, policy="gpu").handoff_ms
        for compute in (reference, reference.model_copy(update={"units": alike}))
    )
    assert converted > direct


def test_branches_overlap_but_share_the_bus(table, reference):
    def plan(row):
        graph = table("4096", *(f"{{name: {name}, inputs: input, {row}}}" for name in "ab"))
        return predict(
            graph,
            reference,
            policy="fusion",
            precision="fp16",
            options=Options(pinned={"a": "gpu", "b": "npu"}),
        )

    arithmetic, streaming = (
        plan("op: dense, channels: 16, flops: 4000000000"),
        plan("op: dense, channels: 32768"),
    )
    assert arithmetic.latency_ms < 0.9 * sum(step.time_ms for step in arithmetic.layers)
    assert streaming.busy["ddr"] == 1
    assert streaming.latency_ms == pytest.approx(2 * 4096 * 32768 * 2 / (0.7 * 67.6e6), rel=0.01)


def test_threads_help_up_to_the_number_of_cores(example, reference):
    one, two, five, many = (
        predict(example("unet"), reference, policy="cpu", threads=n).latency_ms for n in (1, 2, 5, 64)
    )
    assert 2 * two > one > two > five == many


def test_a_lower_clock_costs_time_and_saves_energy(example, reference):
    top, half = (
        predict(example("unet"), reference, policy="gpu", clock_share={"gpu": share}) for share in (1, 0.5)
    )
    assert half.latency_ms > top.latency_ms
    assert half.energy_mj < top.energy_mj


def test_a_unit_without_the_precision_says_what_it_runs_in(example, reference):
    assert predict(example("mobilenet-v2"), reference, policy="npu").precisions == {"npu": "fp16"}


@pytest.mark.parametrize(
    "path", sorted((shipped.folder("devices") / "compute").glob("*.yaml")), ids=lambda path: path.stem
)
def test_shipped_profiles_are_estimates_and_survive_saving(path, example, write):
    compute = load_compute(path)
    assert predict(example("mobilenet-v2"), compute, policy="npu").label == "estimate"
    assert load_compute(write("saved.yaml", dump_compute(compute, "saved"))) == compute


def test_a_profile_may_name_its_compute_file(write, reference):
    write("inner.yaml", dump_compute(reference, "inner"))
    assert load_compute(write("outer.yaml", "nodes: []\ncompute: inner.yaml")) == reference


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: bare", "hilbench model fit"),
        ("compute: gone.yaml", "there is no file"),
        ("compute: bad.yaml", "expected keys and values"),
        ("format: 2\ncompute: {}", "formats up to 1"),
        ("compute: {memory: {gbps: 9}, units: {gpu: {gflops: {fp16: 1}, gbps: 1}}}", "needs a cpu"),
        ("compute: {memory: {gbps: 0}, units: {}}", "memory.gbps"),
        ("compute: {memory: {gbps: 9}, units: {cpu: {gflops: {fp23: 1}, gbps: 1}}}", "Did you mean 'fp32'"),
    ],
)
def test_mistakes_in_a_profile(write, text, message):
    with pytest.raises(InputError, match=message):
        load_compute(write("bad.yaml", text))
