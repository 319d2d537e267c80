"""A decoder's figures on the emulator: how they are taken, kept, pooled, judged and shown."""

import csv
import io
import re

import numpy as np
import pytest

import hilbench
from hilbench.comparison.history import history_of
from hilbench.comparison.runs import compare_runs
from hilbench.errors import InputError
from hilbench.formats import load_decoder
from hilbench.measure.progress import Observer
from hilbench.measure.session import RunOptions
from hilbench.measure.tokens import TokenRecorder
from hilbench.model.generation import predict_generation
from hilbench.protocol import Generation, Sample
from hilbench.report import export
from hilbench.results.folder import load_run
from hilbench.results.tokens import read_tokens
from hilbench.starter import Starter, model_named
from hilbench.tuning.tune import tune
from tests.model.decoders import write_gguf
from tests.rig.scenarios import codes, emulated, model, run_on, write_scenario
from tests.workloads.onnx_runtime import decoders

TOP = {"cpu": "max", "gpu": "max", "npu": "max", "ddr": "max"}
QUICK = {"iterations": 3, "sample_rate": 2}


def test_the_emulator_takes_as_long_as_the_model_predicts_for_each_position(tmp_path, decoder):
    device, workload = emulated(noise=0), decoder(backend="npu", prompt_tokens=500, generated_tokens=40)
    run = run_on(device, tmp_path, workload=workload, lock=TOP, measure={"iterations": 1})
    plan = predict_generation(load_decoder(tmp_path / "decoder.yaml"), device.compute, 500, 40, policy="npu")
    expected_ms = [plan.first_ms, *map(plan.token_ms, range(500, 539))]

    assert expected_ms[-1] > expected_ms[1]
    assert list(read_tokens(run, run.cases[0])[0].latency_ms) == pytest.approx(expected_ms, rel=1e-5)


def test_decode_follows_the_memory_and_prefill_the_cores(tmp_path, decoder):
    variants = {"top": {}, "slow cores": {"lock.cpu": "50%"}, "slow memory": {"lock.ddr": "25%"}}
    workload = decoder(prompt_tokens=256, generated_tokens=4)
    run = run_on(
        emulated(), tmp_path, workload=workload, lock=TOP, measure={"iterations": 1}, variants=variants
    )
    top, cores, memory = (case.tokens for case in run.cases)

    assert cores.prefill_per_s < 0.6 * top.prefill_per_s < memory.prefill_per_s
    assert memory.decode_per_s < 0.6 * top.decode_per_s < cores.decode_per_s


def test_decode_is_predicted_at_the_clocks_that_it_had_and_not_the_prompts(tmp_path, decoder):
    workload = decoder(prompt_tokens=1000, generated_tokens=60)
    measure = {"warmup": 0, "iterations": 1, "sample_rate": 5}
    (case,) = run_on(emulated(noise=0), tmp_path, workload=workload, measure=measure).cases

    assert case.conditions["decode_clock_share"]["ddr"] > 1.5 * case.conditions["clock_share"]["ddr"]
    assert case.prediction["tokens"]["decode_per_s"] == pytest.approx(case.tokens.decode_per_s, rel=0.1)


def test_it_stops_once_the_next_tokens_p99_is_bounded(tmp_path, decoder):
    variants = {
        "long": {"workload.generated_tokens": 301},
        "short": {},
        "hurried": {"measure.time_limit": 0.2},
    }
    workload = decoder({"weights": "q2_k", "blocks": 1}, backend="npu", generated_tokens=21)
    expect = {"next_token_p99": "1s", "first_token_p50": "1s", "first_token_p95": "1s", "decode_per_s": 1e5}
    sections = {"lock": TOP, "measure": {"sample_rate": 1}, "variants": variants, "expect": expect}
    long, short, hurried = run_on(emulated(), tmp_path, workload=workload, **sections).cases

    assert (long.warmup, long.latency_ms.n, long.tokens.next_ms.n) == (1, 11, 3300)
    assert 662 <= short.tokens.next_ms.n < 3300 and short.tokens.next_ms.intervals["p99"][1]
    assert ["few-samples" in codes(case) for case in (long, short, hurried)] == [False, False, True]
    assert {each.metric: each.verdict for each in long.expectations} == {
        "next_token_p99": "met",
        "first_token_p50": "met",
        "first_token_p95": "inconclusive",  # eleven requests cannot bound it
        "decode_per_s": "missed",
    }


def test_a_slower_prefill_is_a_regression_however_long_the_answer(tmp_path, decoder):
    sections = {"measure": {"iterations": 12, "sample_rate": 1}, "lock": TOP}
    runs = [
        run_on(
            emulated(),
            tmp_path,
            workload=decoder({"blocks": 1}, backend="npu", prompt_tokens=prompt, generated_tokens=30),
            **sections,
        )
        for prompt in (16, 90)
    ]
    (row,) = compare_runs(*runs).cases
    (series,) = history_of(runs).cases

    assert runs[1].cases[0].latency_ms.p50 < 1.03 * runs[0].cases[0].latency_ms.p50
    assert [(name, change.verdict) for name, change in row.changes.items()][:2] == [
        ("next_token_p50", "no-change"),
        ("first_token_p50", "worse"),
    ]
    assert (row.verdict, series.figure.name, series.points[1].verdict) == ("worse", "next_token_p50", "worse")


def test_tune_takes_a_few_requests_of_each_setting(tmp_path, decoder):
    workload = decoder({"weights": "q2_k", "blocks": 1}, backend="npu", generated_tokens=64)
    path = write_scenario(
        tmp_path, workload=workload, measure={"sample_rate": 1}, sweep={"lock.ddr": ["50%", "max"]}
    )
    run = tune(hilbench.load_scenario(path), RunOptions(("emu:reference",), tmp_path / "run"), "decode_per_s")
    winner = run.manifest.answers[0].evidence["winner"]
    assert (winner["params"], winner["calls"], run.cases[0].warmup) == ({"lock.ddr": "max"}, 2 + 11, 1)


def test_a_cached_prompt_has_no_prefill_and_a_single_token_no_decode(tmp_path, decoder):
    variants = {"cached": {"workload.prompt_cache": True}, "one": {"workload.generated_tokens": 1}}
    run = run_on(emulated(), tmp_path, workload=decoder(prompt_tokens=64), measure=QUICK, variants=variants)
    cached, one = (case.tokens for case in run.cases)

    assert [case.status for case in run.cases] == ["valid"] * 2
    assert (cached.prompt_tokens, cached.prefill_per_s, one.next_ms.n, one.decode_per_s) == (1, None, 0, None)
    assert cached.first_ms.p50 < one.first_ms.p50 / 2
    text = hilbench.render(run, "md").replace("|", "")
    assert re.findall(r"(first|next) +\d", text) == ["first", "next", "first"]
    assert "uncached prompt" in text


def test_tune_says_why_a_single_token_has_no_decode_rate(tmp_path, decoder):
    sweep = {"workload.threads": [1, 2]}
    path = write_scenario(tmp_path, workload=decoder(generated_tokens=1), sweep=sweep)
    with pytest.raises(InputError, match="--for decode_per_s: an answer of one token has no decode"):
        tune(hilbench.load_scenario(path), RunOptions(("emu:reference",), tmp_path / "run"), "decode_per_s")


def test_energy_is_shared_among_the_generated_tokens(tmp_path, decoder):
    (case,) = run_on(emulated("tensor-g2"), tmp_path, workload=decoder(), measure=QUICK).cases
    assert case.energy.per_token_mj == pytest.approx(case.energy.per_inference_mj / 8)


class CtrlCInRound3(Observer):
    def progress(self, address, case, activity, share_done):
        if activity.endswith("requests") and share_done > 2 / 3:
            raise KeyboardInterrupt


def test_rounds_pool_their_tokens_across_an_interruption(tmp_path, decoder):
    path = write_scenario(tmp_path, workload=decoder(), measure={"iterations": 9, "rounds": 3})
    with pytest.raises(KeyboardInterrupt):
        hilbench.run(path, "emu:reference", tmp_path / "run", observer=CtrlCInRound3())
    run = hilbench.run(path, "emu:reference", tmp_path / "run", resume=True)
    (case,) = run.cases
    later = read_tokens(run, case)[0].next

    assert "restarted" in codes(case)
    assert list(np.bincount(later.round)) == [0, 21, 21, 21]
    assert case.tokens.next_ms.p50 == np.median(later.latency_ms)
    assert case.tokens.decode_per_s == pytest.approx(1000 / later.latency_ms.mean())


def test_damaged_tokens_make_the_case_unfinished(tmp_path, decoder):
    run = run_on(emulated(), tmp_path, workload=decoder(), measure=QUICK)
    path = run.case_folder(run.cases[0]) / "tokens.csv"
    whole = path.read_text()
    damages = {
        "it has 20 of the case's 21 next tokens": whole[:-1],
        "next tokens' mean is": whole[:-1] + "0\n",
        "a token has no position or no time": whole.rpartition(",")[0] + ",\n",
        "it has 0 of the case's 3 first tokens": "",
    }
    for cause, text in damages.items():
        path.write_text(text)
        reopened = load_run(run.path)
        assert (reopened.cases, cause in "".join(reopened.damaged.values())) == ([], True), cause
    path.write_bytes(b"\xef\xbb\xbf" + whole.replace("\n", "\r\n").encode())
    assert load_run(run.path).cases == run.cases


@pytest.mark.parametrize("ready_ns", [(120, 110), (90, 120), (110, 201), (110, 10**30)])
def test_times_out_of_order_or_outside_their_call_are_not_kept(tmp_path, ready_ns):
    recorder = TokenRecorder(tmp_path, 1, 1)
    recorder.add(0, "measure", Sample(100, 100, None, Generation(4, ready_ns)))
    assert (recorder.measured(0), list(tmp_path.iterdir())) == (None, [])


def test_every_report_leads_with_the_tokens(tmp_path, decoder):
    run = run_on(emulated(), tmp_path, workload=decoder(), lock=TOP, measure=QUICK)
    tokens = run.cases[0].tokens
    rate = f"{tokens.decode_per_s:.1f}"
    for kind in ("table", "md", "html"):
        text = hilbench.render(run, kind)
        assert text.index(rate) < text.index("few-samples") and "per s" not in text.lower(), kind
    assert "position in the answer" in text and "temperature, °C" in text
    (row,) = csv.DictReader(io.StringIO(hilbench.render(run, "csv")))
    assert float(row["next_token_p99_ms"]) == tokens.next_ms.p99
    assert f'name="prefill_per_s" value="{tokens.prefill_per_s}"' in hilbench.render(run, "junit")
    assert export(run, "perfetto").count(b"decode") == 21


def test_the_best_backend_is_the_one_that_decodes_fastest(tmp_path, decoder):
    sweep, lock = {"workload.backend": ["cpu", "npu"]}, TOP | {"cpu": "min"}
    workload = decoder(prompt_tokens=64, generated_tokens=3)
    run = run_on(emulated(), tmp_path, workload=workload, lock=lock, measure={"iterations": 1}, sweep=sweep)
    cpu, npu = run.cases
    slow_start = npu.tokens.model_copy(
        update={"first_ms": npu.tokens.first_ms.model_copy(update={"p50": 9e4})}
    )
    run.cases[1] = npu.model_copy(update={"tokens": slow_start})
    text = " ".join(hilbench.render(run, "table").split())

    assert f"The best backend is npu, with {npu.tokens.decode_per_s:.1f} tokens/s" in text
    assert f"cpu gives the first token sooner: after {cpu.tokens.first_ms.p50:.0f} ms, not 90000." in text


@pytest.mark.parametrize(
    ("context", "given", "lengths"),
    [(4096, {}, (128, 64)), (96, {}, (64, 32)), (96, {"generated_tokens": 90}, (6, 90))],
)
def test_a_model_file_gets_a_request_that_fits(tmp_path, context, given, lengths):
    file = write_gguf(tmp_path / "chat.gguf", settings={"context_length": context})
    starter = Starter(file, emulated=False, **given)
    workload = starter.scenario().cases()[0].settings.workload
    assert (workload.runtime, workload.prompt_tokens, workload.generated_tokens) == ("llama.cpp", *lengths)

    advised = tmp_path / "advised.yaml"
    advised.write_text(starter.text(tmp_path).replace("# expect:", "expect:"))
    assert "decode_per_s" in hilbench.load_scenario(advised).cases()[0].settings.expect.bounds()


def test_an_onnx_decoder_generates_unless_it_is_given_a_shape(tmp_path):
    decoders.optimum(file := tmp_path / "model.onnx")
    generating, shaped = (Starter(file, False, shape=shape).text(tmp_path) for shape in (None, "1x8"))
    assert "\n  generated_tokens: " in generating and "check:" not in generating
    assert "tokens" not in shaped.replace(str(tmp_path), "")


def test_an_exported_folder_stands_for_its_one_model(tmp_path):
    (file := tmp_path / "model.onnx").touch()
    assert model_named(tmp_path) is None
    (tmp_path / "genai_config.json").touch()
    assert model_named(tmp_path) == file
    (tmp_path / "model_q4.onnx").touch()
    with pytest.raises(InputError, match=r"name one: model\.onnx, model_q4\.onnx"):
        model_named(tmp_path)


def test_the_emulator_refuses_what_cannot_generate(tmp_path, decoder):
    refusals = {
        "generates no tokens": model(generated_tokens=4),
        "context of 20 tokens is too short": decoder({"context_length": 20}, name="short"),
        "this is for single calls": decoder(batch=2),
    }
    for cause, workload in refusals.items():
        with pytest.raises(InputError, match=cause):
            run_on(emulated(), tmp_path, workload=workload)


@pytest.mark.parametrize(
    ("keys", "sections"),
    [
        ({"runtime": "llama-bench", "model": "m.gguf"}, {"experiment": "soak"}),
        ({"runtime": "mnn", "model": "m.mnn"}, {"experiment": "soak", "measure": {"duration": "10min"}}),
        ({"runtime": "benchmark_model", "model": "m.tflite", "launches": True}, {"experiment": "soak"}),
    ],
)
def test_a_program_that_counts_runs_refuses_a_soak(tmp_path, keys, sections):
    (tmp_path / keys["model"]).write_text("weights")
    with pytest.raises(InputError, match="cannot go on for 600 s"):
        hilbench.run(write_scenario(tmp_path, workload=keys, **sections), "local", tmp_path / "run")
    assert not (tmp_path / "run").exists()
