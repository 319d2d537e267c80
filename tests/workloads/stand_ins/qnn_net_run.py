import argparse
import json
import os
import sys

from common import MODE, begin, can_load, doubled

begin()
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--backend", required=True)
model = parser.add_mutually_exclusive_group(required=True)
model.add_argument("--model", type=argparse.FileType())
model.add_argument("--retrieve_context", type=argparse.FileType())
parser.add_argument("--input_list", type=argparse.FileType(), required=True)
parser.add_argument("--output_dir", default="output")
parser.add_argument("--num_inferences", type=int)
parser.add_argument("--keep_num_outputs", type=int)
parser.add_argument("--perf_profile", choices=("default", "balanced", "burst", "sustained_high_performance"))
parser.add_argument("--profiling_level", choices=("basic", "detailed", "client", "backend"))
options = parser.parse_args()
if not can_load(options.backend) or "ADSP_LIBRARY_PATH" not in os.environ:
    sys.exit("Unable to load backend")
if MODE == "unsupported":
    print("Graph Finalize failure")
    sys.exit(0)
lines = options.input_list.read().splitlines()
for number, path in enumerate(lines):
    os.makedirs(f"{options.output_dir}/Result_{number}")
    with (
        open(path, "rb") as values,
        open(f"{options.output_dir}/Result_{number}/$(an output).raw", "wb") as output,
    ):
        output.write(doubled(values.read()))
if options.profiling_level:
    with open(f"{options.output_dir}/qnn-profiling-data_0.log", "w") as file:
        json.dump([options.num_inferences or len(lines), options.profiling_level], file)
