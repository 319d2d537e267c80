import csv
import json
import shutil
import sys

import pytest

from hilbench.cli import main
from hilbench.inputs import shipped
from tests.model.decoders import write_gguf, write_onnx

MODELS = shipped.folder("scenarios") / "models"
MOBILENET = ("predict", "mobilenet-v2", "--profile", "reference")


@pytest.fixture
def model(monkeypatch, capsys, tmp_path):
    """Runs `hilbench model`, checks its exit code, and returns stdout, or stderr after a failure."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["hilbench", "model", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        assert stop.value.code == code, output.err
        return output.err if code else output.out

    return run


def test_each_flag_moves_the_prediction_its_way(model):
    def latency_ms(*flags):
        return json.loads(model(*MOBILENET, "--policy", "gpu", "--json", *flags))["latency_ms"]

    plain = latency_ms()
    for flags in ("--shape 448x448x3", "--batch 2", "--clock gpu=50%", "--set fuse_operators=false"):
        assert latency_ms(*flags.split()) > plain, flags
    for flags in ("--precision FP16", "--set workgroup=tuned"):
        assert latency_ms(*flags.split()) < plain, flags


def test_plans_side_by_side(model):
    result = json.loads(model(*MOBILENET, "--policy", "cpu,gpu", "--precision", "all", "--json"))
    assert [(plan["policy"], plan["precision"]) for plan in result["plans"]] == [
        (policy, precision) for policy in ("cpu", "gpu") for precision in ("fp32", "fp16", "int8")
    ]
    assert result["latency_ms"] == result["plans"][0]["latency_ms"]


@pytest.mark.parametrize("flags", [(), ("--layers",), ("--policy", "all")])
def test_tables_fit_and_names_stay_text(model, tmp_path, flags):
    name = "[bold]a\\e[31m" + "x" * 90
    (tmp_path / "net.yaml").write_text(
        f'input: 64x64x8\nlayers: [{{op: conv, name: "{name}"}}, {{op: "[red]Odd"}}]'
    )
    output = model("predict", "net.yaml", "--profile", "rk3588", *flags)
    assert max(map(len, output.splitlines())) <= 80
    assert "\x1b" not in output
    assert "\u2026" not in output
    assert "[red]Odd" in output
    assert "estimate" in output


@pytest.mark.parametrize("flags", [(), ("--layers",)])
def test_a_fused_layer_goes_by_its_first_name(model, tmp_path, flags):
    (tmp_path / "net.yaml").write_text(
        "input: 8x8x8\nlayers: [{op: conv, name: re_lu/Relu6;bn/FusedBatchNorm}]"
    )
    assert "re_lu/Relu6 " in model("predict", "net.yaml", "--profile", "rk3588", *flags)


def test_fit_then_predict(model, tmp_path):
    rows = [
        f"{MODELS / name}.yaml,128x128x3,gpu,{ms}"
        for name, ms in (("unet", 30), ("mobilenet-v2", 15), ("patch-mixer", 17))
    ]
    (tmp_path / "times.csv").write_text("\n".join(["model,shape,unit,latency_ms", *rows]))
    assert "each of 3 networks" in model("fit", "times.csv", "-o", "profiles/mine.yaml")
    plan = json.loads(
        model("predict", "unet", "--profile", "profiles/mine.yaml", "--shape", "128x128x3", "--json")
    )
    assert (plan["policy"], plan["label"], plan["latency_ms"]) == (
        "gpu",
        "rough",
        pytest.approx(30, rel=0.15),
    )
    assert plan["error_pct"] > 25 and plan["interval_ms"][0] < 24 and plan["interval_ms"][1] > 38
    model("fit", "times.csv", "--base", "profiles/mine.yaml", "-o", "profiles/mine.yaml")
    shutil.copy(shipped.find("devices", "rk3588"), tmp_path / "board.yaml")
    for precious in (tmp_path / "times.csv", tmp_path / "board.yaml"):
        before = precious.read_bytes()
        assert "would be lost" in model("fit", "times.csv", "-o", precious, code=2)
        assert precious.read_bytes() == before
    assert "only cpu, gpu" in model(
        "predict", "unet", "--profile", "profiles/mine.yaml", "--policy", "npu", code=2
    )


def test_arbitrate_and_its_event_log(model, tmp_path):
    def logged(*flags):
        result = json.loads(
            model(
                "arbitrate", "camera-and-llm", "--set", "duration=3s", "--events", "log.csv", "--json", *flags
            )
        )
        with (tmp_path / "log.csv").open() as file:
            requests = sum(row["event"] == "requested" for row in csv.DictReader(file))
        return requests, sum(
            client["requested"] for variant in result["variants"] for client in variant["clients"]
        )

    heard, requested = logged()
    assert 0 < heard < requested == logged("--raw")[0]
    assert model("arbitrate", "admission", "--policy", "budget").count("npu, budget") == 3


def test_names_in_the_event_log_stay_text(model, tmp_path):
    client = "{name: =1+1, uid: 1, run: 1ms, arrivals: {every: 1s}}"
    (tmp_path / "apps.yaml").write_text(f"name: '@A1'\nduration: 1s\nclients: [{client}]")
    model("arbitrate", "apps.yaml", "--events", "log.csv")
    with (tmp_path / "log.csv").open() as file:
        assert {(row["variant"], row["client"]) for row in csv.DictReader(file)} == {("'@A1", "'=1+1")}
    assert "is an input" in model("arbitrate", "apps.yaml", "--events", "apps.yaml", code=2)


def test_sizes_that_depend_on_the_data_are_pointed_out(model, tmp_path):
    (tmp_path / "net.yaml").write_text(
        "input: 8x8x8\nlayers: [{op: conv}, {op: conv, name: b, dynamic: true}]"
    )
    assert "1 layer, from b on, depends on the data" in model("predict", "net.yaml", "--profile", "rk3588")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*MOBILENET, "--policy", "fussion"), "Did you mean 'fusion'"),
        ((*MOBILENET, "--precision", "int4"), "unknown precision"),
        ((*MOBILENET, "--shape", "224x0"), "not a shape"),
        ((*MOBILENET, "--clock", "gpu=680MHz"), "use %"),
        ((*MOBILENET, "--clock", "gpu=0%"), "from 0.1%"),
        ((*MOBILENET, "--set", "min_segmnt=2"), "Did you mean 'min_segment'"),
        ((*MOBILENET, "--set", "workgroup"), "KEY=VALUE"),
        (("predict", "gone.onnx", "--profile", "reference"), "no such file"),
        (("predict", "unet", "--profile", "exynos"), "model fit"),
        (("fit", ".", "-o", "out.yaml"), "not a run folder"),
        (("arbitrate", "camera-and-lm"), "Did you mean 'camera-and-llm'"),
        (("arbitrate", "admission", "--policy", "fair"), "unknown value 'fair'"),
    ],
)
def test_bad_input_names_its_cause(model, arguments, message):
    assert message in model(*arguments, code=2)


def test_a_language_model_is_predicted_by_phase(model, tmp_path):
    arguments = ("predict", write_gguf(tmp_path / "chat.gguf"), "--profile", "reference", "--policy", "cpu")
    usual = json.loads(model(*arguments, "--json"))
    tokens = usual["tokens"]
    assert (tokens["prompt_tokens"], tokens["generated_tokens"]) == (128, 64)
    assert usual["latency_ms"] == pytest.approx(tokens["first_ms"] + 63 * tokens["next_ms"])
    shown = model(*arguments, "--prompt-tokens", 5000, "--generated-tokens", 2, "--layers")
    assert "A prompt of 5,000 and an answer of 2 tokens" in shown
    assert "more than the model's context of 4,096" in shown
    assert all(words in shown for words in ("prefill *.attention", "decode token_embd", "bound by"))
    assert "leave out --shape and --batch" in model(*arguments, "--batch", 2, code=2)
    assert "no language model" in model(*MOBILENET, "--prompt-tokens", 8, code=2)


def test_an_onnx_decoder_needs_no_shape(model, tmp_path):
    path = write_onnx(tmp_path / "chat.onnx", fused=False)
    assert "tokens" in json.loads(model("predict", path, "--profile", "reference", "--json"))
