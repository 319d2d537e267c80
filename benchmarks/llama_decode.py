"""The decode rate of `runtime: llama.cpp` beside llama-bench's, for any GGUF file, on `local`.

Both use the build whose llama-bench is on the PATH, and take turns, so that the machine's drift hits both alike.
llama-bench generates as many tokens at the same depth, with the same threads and the same flash attention.

    python -m benchmarks.llama_decode [MODEL.gguf] [--threads N] [--turns N]

Without a file, the model has SmolLM2-135M's sizes and random weights.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import hilbench
from benchmarks.bars import missed, report
from tests.conftest import RIG_PROGRAMS
from tests.model.decoders import Sizes, write_gguf

BAR = 0.05
REQUESTS = 3  # in each turn
SMOLLM2 = Sizes(blocks=30, width=576, feed_forward=1536, vocabulary=49152, heads=9, kv_heads=3, head_size=64)


def hilbench_rates(asked, folder):
    """The first token comes from the prompt, so one more is generated than llama-bench decodes."""
    workload = {
        "runtime": "llama.cpp",
        "model": str(asked.model.resolve()),
        "program": asked.program,
        "threads": asked.threads,
        "prompt_tokens": asked.prompt_tokens,
        "generated_tokens": asked.generated_tokens + 1,
        "options": {"flash_attn": asked.flash_attn},
    }
    sections = {"measure": {"warmup": 0, "iterations": REQUESTS}, "conditions": {"max_busy": "off"}}
    scenario = Path(tempfile.mkdtemp(dir=folder), "scenario.yaml")
    scenario.write_text(json.dumps({"workload": workload, **sections}))
    (case,) = hilbench.run(scenario, "local", scenario.with_suffix(""), wait_s=600).cases
    if not case.tokens:
        sys.exit(" ".join(finding.message for finding in case.findings))
    return {"decode": case.tokens.decode_per_s, "prefill": case.tokens.prefill_per_s}


def llama_bench_rates(asked, folder):
    def rate(prompt, generated, depth):
        flags = {"-m": asked.model, "-t": asked.threads, "-fa": int(asked.flash_attn == "on"), "-r": REQUESTS}
        flags |= {"-p": prompt, "-n": generated, "-d": depth, "-ngl": 0, "-nopo": 1, "-o": "json"}
        argv = [asked.program, *(str(word) for pair in flags.items() for word in pair)]
        (test,) = json.loads(subprocess.run(argv, capture_output=True, check=True).stdout)
        return (prompt + generated) * 1e9 / test["avg_ns"]

    return {
        "decode": rate(0, asked.generated_tokens, asked.prompt_tokens),
        "prefill": rate(asked.prompt_tokens, 0, 0),
    }


def summary(turns, phase):
    """The median of the turns' ratios, and its text."""
    ours, theirs = ([turn[side][phase] for turn in turns] for side in (hilbench_rates, llama_bench_rates))
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    ratio = statistics.median(ratios)
    rates = f"{statistics.median(ours):.1f} and {statistics.median(theirs):.1f} tokens/s"
    return (
        ratio,
        f"{ratio:.3f} of llama-bench's ({rates}; the turns span {min(ratios):.3f} to {max(ratios):.3f})",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", type=Path)
    parser.add_argument("--program", default=shutil.which("llama-bench") or str(RIG_PROGRAMS / "llama-bench"))
    parser.add_argument("--flash-attn", choices=("on", "off"), default="on")
    for name, default in {"threads": 1, "turns": 7, "prompt-tokens": 128, "generated-tokens": 64}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asked.model = asked.model or write_gguf(Path(folder, "random.gguf"), SMOLLM2, "Q8_0")
        sides = (hilbench_rates, llama_bench_rates)
        turns = [
            {side: side(asked, folder) for side in sides[:: 1 if turn % 2 else -1]}
            for turn in range(asked.turns)
        ]
    ratio, text = summary(turns, "decode")
    report(f"decode rate, {asked.model.name}", text, f"within {BAR:.0%}", abs(ratio - 1) <= BAR)
    print(f"       prefill rate: {summary(turns, 'prefill')[1]}")


if __name__ == "__main__":
    main()
    sys.exit(bool(missed))
