"""The decode rate of both ONNX Runtime runners beside onnxruntime-genai's own loop, on `local`.

They take turns, so that the machine's drift hits all alike. It needs `pip install onnxruntime-genai`, and a model from
that package's builder:

    python -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct -p int4 -e cpu -o smollm2
    python -m benchmarks.onnx_decode smollm2/model.onnx [--threads N] [--turns N]
"""

import argparse
import functools
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import onnxruntime_genai as genai

import hilbench
from benchmarks.bars import missed, report
from tests.workloads.onnx_runtime.conftest import ORT_LIBRARY

BAR = 0.95
REQUESTS = 2  # in each turn, after one that is not counted


def runner_rate(asked, **keys):
    lengths = {"prompt_tokens": asked.prompt_tokens, "generated_tokens": asked.generated_tokens}
    workload = {"runtime": "onnxruntime", "model": asked.model.resolve(), "threads": asked.threads}
    sections = {"measure": {"warmup": 0, "iterations": REQUESTS}, "conditions": {"max_busy": "off"}}
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "scenario.yaml")
        scenario.write_text(json.dumps({"workload": workload | lengths | keys, **sections}, default=str))
        (case,) = hilbench.run(scenario, "local", Path(folder, "run"), wait_s=600).cases
    if not case.tokens:
        sys.exit(" ".join(finding.message for finding in case.findings))
    return case.tokens.decode_per_s


def genai_rate(asked):
    config = genai.Config(str(asked.model.parent))
    config.overlay(
        json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": asked.threads}}}})
    )
    model, total = genai.Model(config), asked.prompt_tokens + asked.generated_tokens
    settings = genai.GeneratorParams(model)
    settings.set_search_options(do_sample=False, min_length=total, max_length=total)

    def decode_s():
        generator = genai.Generator(model, settings)
        generator.append_tokens(list(range(100, 100 + asked.prompt_tokens)))
        generator.generate_next_token()
        began = time.perf_counter()
        for _ in range(asked.generated_tokens - 1):
            generator.generate_next_token()
        return time.perf_counter() - began

    _, *times_s = (decode_s() for _ in range(REQUESTS + 1))
    return REQUESTS * (asked.generated_tokens - 1) / sum(times_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    for name, default in {"threads": 1, "turns": 5, "prompt-tokens": 128, "generated-tokens": 64}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    asked = parser.parse_args()
    runners = {"Python": runner_rate, "native": functools.partial(runner_rate, library=ORT_LIBRARY)}
    sides = [*runners.items(), ("genai", genai_rate)]
    turns = [
        {name: rate(asked) for name, rate in sides[:: 1 if turn % 2 else -1]} for turn in range(asked.turns)
    ]
    for name in runners:
        ratios = [turn[name] / turn["genai"] for turn in turns]
        ratio, rate = statistics.median(ratios), statistics.median(turn[name] for turn in turns)
        figure = f"{ratio:.3f} of onnxruntime-genai's ({rate:.1f} tokens/s; {min(ratios):.3f} to {max(ratios):.3f})"
        report(f"The {name} runner's decode rate", figure, f"at least {BAR}", ratio >= BAR)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
