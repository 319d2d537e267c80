"""The model's error for language models on this machine's CPU, with a profile that has not seen them.

Usage: python -m benchmarks.model_tokens MODEL... [--library FOLDER] [--threads N] [--requests N]

Each MODEL is a GGUF file or an ONNX decoder. For each runtime, profiles are fitted to made-up decoders of other
sizes, at other lengths, and then predict the models. `--library` is a build of llama.cpp. No clock is changed.
"""

import argparse
import json
import tempfile
import timeit
from collections import defaultdict
from functools import partial
from pathlib import Path

import gguf
import numpy as np

import hilbench
from hilbench.analysis.fit_sources import read_run
from hilbench.formats.gguf.header import read_header
from hilbench.model.fitting.fit import fit
from hilbench.model.predict import predict
from tests.model.decoders import Sizes, write_gguf, write_onnx

# All are too large for a last-level cache, as real models are.
MADE_UP = {
    "deep": Sizes(40, 448, 1280, 24_000, heads=7, kv_heads=1, head_size=64),
    "square": Sizes(16, 768, 2048, 32_000, heads=12, kv_heads=4, head_size=64),
    "wide": Sizes(6, 1280, 3584, 40_000, heads=10, kv_heads=2, head_size=128),
}
FITTED_LENGTHS = {"deep": (64, 24), "square": (384, 24), "wide": (32, 24)}
REPORTED_LENGTHS = ((128, 64), (512, 64))


def made_up_gguf(folder, name):
    storages = ("F16", "Q8_0", "Q4_0")
    return [write_gguf(folder / f"{name}-{each}.gguf", MADE_UP[name], each) for each in storages]


def made_up_onnx(folder, name):
    return [
        write_onnx(folder / f"{name}-fp32.onnx", MADE_UP[name], fused=False),
        write_onnx(folder / f"{name}-int4.onnx", MADE_UP[name], nbits=True),
    ]


RUNTIMES = {".gguf": ("llama.cpp", made_up_gguf), ".onnx": ("onnxruntime", made_up_onnx)}


def measure(workload, requests, models, lengths):
    """Each case's prefill and decode, as the fit takes them."""
    variants = {
        f"case{number}-{prompt}": {
            "workload.model": str(model),
            "workload.prompt_tokens": prompt,
            "workload.generated_tokens": generated,
        }
        for number, model in enumerate(models)
        for prompt, generated in lengths
    }
    scenario = {"workload": workload, "measure": {"warmup": 1, "iterations": requests}, "variants": variants}
    with tempfile.TemporaryDirectory() as name:
        (path := Path(name) / "tokens.yaml").write_text(json.dumps(scenario))
        read = read_run(hilbench.run(path, "local", output=Path(name) / "run", wait_s=600).path)
    for reason in read.skipped:
        print(f"Left out {reason}")
    return list(read.usable)


def weight_bits(measurement):
    layer = next(layer for layer in measurement.graph.layers if layer.kind == "gemm")
    return 8 * layer.stored_bytes / layer.weight_elements


def report(runtime, fitted, measurements):
    """The error of the time, with a profile for the nearest type of weights, and with one for all types."""
    by_bits = {
        bits: fit([item for item in fitted if weight_bits(item) == bits]).compute
        for bits in set(map(weight_bits, fitted))
    }
    for_all = fit(fitted).compute
    print(f"\n{runtime:44}{'prompt':>7}{'phase':>9}{'tokens/s':>10}{'own type':>10}{'all types':>10}")
    errors = defaultdict(list)
    for item in measurements:
        own = by_bits[min(by_bits, key=lambda bits: abs(bits - weight_bits(item)))]
        both = [
            predict(item.graph, each, **item.conditions).latency_ms / item.latency_ms - 1
            for each in (own, for_all)
        ]
        errors[item.phase].append(both)
        tokens, name = item.graph.layers[0].output_elements, "/".join(Path(item.network).parts[-2:])
        case = f"{name[-43:]:44}{tokens:7}" if item.phase == "prefill" else ""
        print(
            f"{case:51}{item.phase:>9}{1e3 * tokens / item.latency_ms:10.1f}{both[0]:+10.0%}{both[1]:+10.0%}"
        )
    for phase, rows in errors.items():
        for name, summary in (("median", np.median), ("largest", np.max)):
            print(
                f"{f'{name} error of {phase}':70}"
                + "".join(f"{each:10.0%}" for each in summary(np.abs(rows), axis=0))
            )


def time_header(path):
    own_s, package_s = (
        timeit.timeit(partial(read, path), number=1) for read in (read_header, gguf.GGUFReader)
    )
    print(f"The header of {path.name}: {own_s:.2f} s, and {package_s / own_s:.0f} times that with GGUFReader")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--library", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--requests", type=int, default=5)
    arguments = parser.parse_args()
    for path in [path for path in arguments.models if path.suffix == ".gguf"][:1]:
        time_header(path)
    for suffix, (runtime, made_up) in RUNTIMES.items():
        if not (models := [path.resolve() for path in arguments.models if path.suffix == suffix]):
            continue
        workload = {"runtime": runtime, "backend": "cpu", "threads": arguments.threads}
        if arguments.library and suffix == ".gguf":
            workload["library"] = str(arguments.library.resolve())
        fitted = []
        for name, lengths in FITTED_LENGTHS.items():
            with tempfile.TemporaryDirectory() as folder:
                fitted += measure(workload, arguments.requests, made_up(Path(folder), name), [lengths])
        report(runtime, fitted, measure(workload, arguments.requests, models, REPORTED_LENGTHS))


if __name__ == "__main__":
    main()
