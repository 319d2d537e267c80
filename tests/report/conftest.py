import pytest

import hilbench
from hilbench.results.findings import finding
from hilbench.results.records import Answer, Chart, Layer, Series
from tests.report.synthetic import EMULATOR, case, noisy, write_run

MARKUP = '=1+1 <b onclick="x">[red]*a*|`b` $x^$ [l](u) @me & \x1b[2J\x00模型\n# c'


@pytest.fixture(scope="session")
def named_in_markup(tmp_path_factory):
    """Every name that a user or a device can choose is markup in some format."""
    series = [
        Series(name=MARKUP, x=[MARKUP, "b"], y=[1, None], style=style) for style in ("bars", "line", "points")
    ]
    chart = Chart(
        title=MARKUP, x_label=MARKUP, y_label=MARKUP, series=series, x_marks={MARKUP: 1}, y_marks={MARKUP: 1}
    )
    answer = Answer(
        experiment="soak", sentence=f"It sagged. {MARKUP}", passed=False, charts=[chart], evidence={MARKUP: 1}
    )
    cases = [
        case(
            noisy(n, 50),
            name=MARKUP,
            params={"variant": MARKUP, "workload.threads": n},
            device=EMULATOR.model_copy(update={"address": MARKUP}),
            findings=[finding("throttled", MARKUP, spans=[[0.01, 0.02]])],
            layers=[Layer(name=MARKUP, op=MARKUP, unit=MARKUP, time_ms=1)],
            metrics={MARKUP: n},
        )
        for n in (1, 2)
    ]
    return write_run(tmp_path_factory.mktemp("markup"), *cases, name=MARKUP, answers=[answer])


@pytest.fixture(scope="session")
def sweep(tmp_path_factory):
    """Thirty cases, really run on the emulator."""
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "net.yaml").write_text(
        "input: 56x56x32\nlayers: [{op: conv, kernel: 3}, {op: softmax}, {op: conv, kernel: 1}]"
    )
    (folder / "sweep.yaml").write_text(
        "workload: {runtime: litert, model: net.yaml, backend: gpu, precision: fp16}\n"
        "lock: {cpu: max}\nmeasure: {warmup: 2, iterations: 30}\n"
        "sweep: {lock.gpu: [min, 366MHz, 422MHz, 680MHz, max], workload.batch: [1, 2, 3, 4, 5, 6]}"
    )
    return hilbench.run(folder / "sweep.yaml", "emu:reference", folder / "run")
