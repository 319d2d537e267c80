"""The Snapdragon build, with a GPU and an NPU. Modes: `old` has no `-dev`, and `no_gpu` lists the NPU alone."""

import argparse
import json
import sys

from common import MODE, begin

begin()
buffers = {"HTP0": "HTP0-REPACK"} if MODE == "no_gpu" else {"HTP0": "HTP0-REPACK", "GPUOpenCL": "OpenCL"}
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("-m", type=argparse.FileType())
for flag, default in {"-p": 512, "-n": 128, "-r": 5, "-t": 4, "-ngl": 99, "-nopo": 0}.items():
    parser.add_argument(flag, type=int, default=default)
parser.add_argument("-pg")
parser.set_defaults(dev="auto", list_devices=False)
if MODE != "old":
    parser.add_argument("-dev", choices=[*buffers, "none"])
    parser.add_argument("--list-devices", action="store_true")
parser.add_argument("-o", choices=("csv", "json", "jsonl", "md", "sql"))
parser.add_argument("-v", action="store_true")
options = parser.parse_args()
print("ggml_opencl: selecting device: 'Adreno'", file=sys.stderr)
if options.list_devices:
    print("Available devices:", *(f"  {name}: Unit (2048 MiB, 2048 MiB free)" for name in buffers), sep="\n")
    sys.exit()
if not options.m:
    parser.error("no model")
if options.v:
    asked = min(options.ngl, 20)
    print(f"load_tensors: offloaded {asked}/20 layers to GPU", file=sys.stderr)
    offloaded_mib = 0 if options.dev == "none" else 9 * asked
    sizes = {"CPU_Mapped": 200 - offloaded_mib, buffers.get(options.dev, "OpenCL"): offloaded_mib}
    for name in filter(sizes.get, sizes):
        print(f"load_tensors: {name:>12} model buffer size = {sizes[name]:8.2f} MiB", file=sys.stderr)
tests = [(options.p, 0), (0, options.n), map(int, (options.pg or "0,0").split(","))]
fixed = {"backends": "OpenCL,HTP", "gpu_info": "Adreno, Hexagon", "n_gpu_layers": options.ngl, "avg_ts": 1.0}
fixed |= {"n_threads": options.t} | ({} if MODE == "old" else {"devices": options.dev})
samples = {"samples_ns": [500_000_000] * options.r}
print(json.dumps([{"n_prompt": p, "n_gen": n, **fixed, **samples} for p, n in tests if p or n], indent=2))
