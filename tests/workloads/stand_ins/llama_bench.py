import argparse
import json
import sys

from common import begin

begin()
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("-m", type=argparse.FileType(), required=True)
for flag, default in {"-p": 512, "-n": 128, "-r": 5, "-t": 4, "-ngl": 99, "-nopo": 0}.items():
    parser.add_argument(flag, type=int, default=default)
parser.add_argument("-pg")
parser.add_argument("-dev")
parser.add_argument("-o", choices=("csv", "json", "jsonl", "md", "sql"))
parser.add_argument("-v", action="store_true")
options = parser.parse_args()
print("ggml_opencl: selecting device: 'Adreno'", file=sys.stderr)
if options.v:
    print(f"load_tensors: offloaded {min(options.ngl, 20)}/20 layers to GPU", file=sys.stderr)
tests = [(options.p, 0), (0, options.n), map(int, (options.pg or "0,0").split(","))]
fixed = {"backends": "OpenCL", "gpu_info": "Adreno", "n_gpu_layers": options.ngl, "avg_ts": 1.0}
samples = {"samples_ns": [500_000_000] * options.r}
print(json.dumps([{"n_prompt": p, "n_gen": n, **fixed, **samples} for p, n in tests if p or n], indent=2))
