"""Decoders in the real ONNX Runtime, through both runners."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from hilbench.addresses import connector
from hilbench.analysis.intervals import ample_samples
from hilbench.device.lease import connected
from hilbench.protocol import info_in
from hilbench.scenario.workload import Workload
from hilbench.workloads import runtime_named
from hilbench.workloads.base import Transcript
from hilbench.workloads.errands import with_env
from hilbench.workloads.onnxruntime.generation import PackageGenerator, plan_for
from hilbench.workloads.onnxruntime.python import providers
from hilbench.workloads.runner.loop.engine import RunnerJob
from hilbench.workloads.usual_request import context_of
from tests.native.conftest import android_phone  # noqa: F401
from tests.rig import bionic
from tests.workloads import models
from tests.workloads.conftest import finding
from tests.workloads.onnx_runtime import decoders
from tests.workloads.onnx_runtime.conftest import ORT_LIBRARY

RUNTIME = runtime_named("onnxruntime")
PROMPTS = np.random.default_rng(5).integers(0, decoders.VOCABULARY, (2, 1, 9))
COUNTS = {"prompt_tokens": 9, "generated_tokens": 20}


@pytest.fixture
def local():
    with connected(connector("local")) as target:
        target.acquire("test", 0)
        target.clear_scratch()
        yield target


def executor(site):
    def execute(launch):
        done = site.run(with_env(launch.env, *launch.argv), 120)
        return Transcript(done.stdout + done.stderr, info_in(done.stdout), done.status)

    return execute


def natively(workload, site):
    workload = workload.model_copy(update={"library": (ORT_LIBRARY,)})
    return RUNTIME.infer(workload, [[prompt] for prompt in PROMPTS], site, executor(site))


def in_python(workload, site):
    """The engine in this process, since starting Python for each model would take most of the test's time."""
    from hilbench.workloads.onnxruntime.python import engine

    job = PackageGenerator().job(workload, str(workload.model.parent), site.scratch, task="outputs")
    loaded = engine.load(RunnerJob(**json.loads(job.as_json())))
    return [loaded.infer([prompt]) for prompt in PROMPTS]


@pytest.mark.parametrize("generate", [natively, in_python])
def test_the_cache_gives_the_tokens_of_full_recomputation(generate, local, monkeypatch, tmp_path):
    """The second prompt shows that nothing of the first stays in the cache."""
    for name, value in providers.ENVIRONMENT.items():  # importing the engine would set them for good
        monkeypatch.setenv(name, value)
    for name in ("begin_generation", "token_ready"):  # they would keep their times for another test's samples
        monkeypatch.setattr(f"{PackageGenerator.engine}.generator.{name}", lambda *_: None)
    right = [decoders.recomputed(prompt[0], 20) for prompt in PROMPTS]
    assert min(map(len, map(set, right))) > 10  # a model that repeats itself would prove little

    for export in decoders.EXPORTS:
        model = export(tmp_path / f"{export.__name__}.onnx")
        outputs = generate(Workload(runtime="onnxruntime", model=model, threads=1, **COUNTS), local)
        assert [tokens[0].tolist() for [tokens] in outputs] == right, model.name


def test_only_a_cache_that_attention_alone_reads_is_written_in_place(tmp_path):
    def roles(model, **keys):
        plan = plan_for(Workload(runtime="onnxruntime", model=model, **COUNTS, **keys))
        return [(feed.role, feed.shape[2]) for feed in plan.feeds if feed.present]

    model = onnx.load(path := decoders.genai(tmp_path / "m.onnx"))
    model.graph.node.append(onnx.helper.make_node("Shape", ["past_key_values.1.key"], ["length"]))
    onnx.save(model, measured := tmp_path / "measured.onnx")

    assert roles(path) == [("buffer", 29)] * 4
    assert roles(path, backend="gpu") == [("cache", 0)] * 4
    assert roles(measured) == [("buffer", 29)] * 2 + [("cache", 0)] * 2


def _edited(export, old, new):
    """With one name replaced by another as long."""

    def save(path):
        path.write_bytes(export(path).read_bytes().replace(old, new))
        return path

    return save


def _with_inputs(*inputs, outputs=("float[1,1,8] logits",)):
    return lambda path: decoders.save(path, inputs, outputs, "logits = Identity(wte)")


def _cut_short(path):
    path.write_bytes(decoders.optimum(path).read_bytes()[:-5000])
    return path


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (models.onnx_classifier, "is no language model"),
        (_with_inputs("int64[1,n] input_ids", "int64[1,n] attention_mask"), "takes no KV cache"),
        (lambda path: decoders.optimum(path, more=["float[1,n,8] encoder_hidden_states"]), "encoder-decoder"),
        (lambda path: decoders.optimum(path, ids="float[1,n,8] inputs_embeds"), "takes `inputs_embeds`"),
        (lambda path: decoders.optimum(path, more=["float[1] heat"]), "'heat' that hilbench cannot fill"),
        (lambda path: decoders.optimum(path, mask="int64[1,128] attention_mask"), "at 128 tokens"),
        (lambda path: decoders.optimum(path, mask="float[1,1,n,m] attention_mask"), "with axes"),
        (lambda path: decoders.optimum(path, ids="int64[4,n] input_ids"), "batch of 4"),
        (_edited(decoders.optimum, b"logits", b"hidden"), "gives no `logits`"),
        (_edited(decoders.optimum, b"present.1.key", b"present.9.key"), "input 'past_key_values.1.key'"),
        (_edited(decoders.genai, b"kv_cache_dim", b"unknown_size"), '"free_dimension.unknown_size": N'),
        (
            _with_inputs("int64[1,1] input_ids", "float[1,64,8] past", outputs=["float[1,64,8] present"]),
            "cache of a fixed length",
        ),
        (_cut_short, "cut short"),
        (lambda path: path.touch() or path, "not an ONNX model"),
    ],
)
def test_what_cannot_generate_is_refused_before_anything_runs(make, cause, tmp_path):
    model = make(tmp_path / "m.onnx")
    [(key, said)] = RUNTIME.problems(Workload(runtime="onnxruntime", model=model, **COUNTS))

    assert key == "generated_tokens" and said.startswith("m.onnx ") and cause in said
    assert context_of(model) is None


def test_the_context_is_that_of_the_table_of_positions_or_of_a_config(tmp_path):
    def refusal(model, total):
        workload = Workload(runtime="onnxruntime", model=model, prompt_tokens=total - 8, generated_tokens=8)
        return dict(RUNTIME.problems(workload)).get("prompt_tokens", "")

    (tmp_path / "onnx").mkdir()
    model = decoders.optimum(tmp_path / "onnx/m.onnx")
    assert context_of(model) == 48 and not refusal(model, 48)
    assert "context of 48 tokens, too few for 41 in the prompt and 8 generated" in refusal(model, 49)
    (tmp_path / "config.json").write_text("[not JSON")
    assert not refusal(model, 48)
    (tmp_path / "config.json").write_text(json.dumps({"max_position_embeddings": 32}), "utf-16")
    assert "context of 32" in refusal(model, 33)
    assert "context of 40" in refusal(decoders.genai(tmp_path / "m.onnx"), 41)


@pytest.mark.parametrize("keys", [{"shape": "1x8"}, {"batch": 2}, {"check": True}, {"prompt_cache": True}])
def test_keys_for_single_calls_are_refused(keys, on, tmp_path):
    workload = Workload(**on("cpu"), model=decoders.optimum(tmp_path / "m.onnx"), **COUNTS, **keys)
    assert dict(RUNTIME.problems(workload)).keys() == keys.keys()


def assert_timed_token_by_token(case, requests):
    tokens = case.tokens
    assert case.status != "failed" and not finding(case, "wrong-length"), case.findings
    assert (tokens.prompt_tokens, tokens.generated_tokens) == (9, 20)
    assert (case.latency_ms.n, tokens.first_ms.n, tokens.next_ms.n) == (requests, requests, 19 * requests)
    assert 0 < tokens.first_ms.mean + 19 * tokens.next_ms.mean <= case.latency_ms.mean


def test_a_request_is_timed_token_by_token_and_a_step_is_profiled(on, measure, tmp_path):
    case = measure(on("cpu") | {"model": decoders.genai(tmp_path / "m.onnx"), "layers": True, **COUNTS})

    assert_timed_token_by_token(case, 6)
    assert "input_ids (1x9): random ids" in finding(case, "made-up-inputs").message
    assert [layer.op for layer in case.layers].count("GroupQueryAttention") == 2


def test_a_phone_without_python_generates(android_phone, measure, tmp_path):  # noqa: F811
    (tmp_path / "glibc").mkdir()
    library = Path(shutil.copy(ORT_LIBRARY, tmp_path / "glibc/libonnxruntime.so.1"))  # as its header names it
    phone = android_phone(library)
    workload = {"runtime": "onnxruntime", "library": bionic.disguised(library, tmp_path), "threads": 1}
    model = decoders.genai(tmp_path / "m.onnx")
    requests = ample_samples(99) // 19 + 1  # so many tokens bound P99, however alike their times are
    case = measure(
        workload | {"model": model, **COUNTS}, phone.address, {"warmup": 1, "iterations": requests}
    )

    assert_timed_token_by_token(case, requests)
    assert case.software["runner"] == "native" and case.tokens.next_ms.intervals["p99"][1]
