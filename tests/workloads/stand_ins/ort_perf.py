import getopt
import json
import os
import sys

from common import MODE, begin, log

begin()
pairs, files = getopt.getopt(sys.argv[1:], "m:r:t:e:x:i:f:C:p:u:o:S:Isvn")
options = dict(pairs)
model, results = files
provider = options.get("-e", "cpu")
assert options["-m"] in ("times", "duration") and provider in ("cpu", "xnnpack", "nnapi", "qnn")
if not os.path.exists(model) or "-I" not in options:
    sys.exit("Run failed:there is no test data for model")
assert int(options.get("-S", -1)) >= 0, "the real program would time a model on zeros"
for setting in options.get("-i", "").split():
    assert setting.startswith("NNAPI_FLAG_") if provider == "nnapi" else setting.count("|") == 1, setting
if "-u" in options:
    open(options["-u"], "w").close()
if "-v" in options and MODE == "unused":
    log(
        "onnxruntime",
        " [V:onnxruntime:, session_state.cc:1]  All nodes placed on [CPUExecutionProvider]. Number of nodes: 9",
    )
elif "-v" in options:
    counts = "number of nodes in the graph: 10 number of nodes supported by QNN: 8"
    log(
        "onnxruntime",
        f" [I:onnxruntime:, qnn_execution_provider.cc:1] Number of partitions supported by QNN: 2, {counts}",
    )
runs = int(options["-r"]) if options["-m"] == "times" else 20 * int(options["-t"])
times_s = [0.001 * (run + 1) for run in range(runs)]
with open(results, "a") as rows:
    rows.writelines(f"folder,{time_s:g},36696064,96,{run}\n" for run, time_s in enumerate(times_s))
if "-p" in options:
    event = {
        "cat": "Node",
        "name": "conv_kernel_time",
        "args": {"op_name": "Conv", "provider": "CPUExecutionProvider"},
    }
    with open(f"{options['-p']}_2026-01-02_03-04-05.json", "w") as trace:
        json.dump([event | {"dur": dur} for dur in (9000, 500, 500)], trace)
print(f"Session creation time cost: {0.01 if options.get('-o') == '0' else 0.25} s")
print("First inference time cost: 12 ms")
print(f"Total inference requests: {runs}")
print(f"Average inference time cost total: {sum(times_s) / runs * 1e3:g} ms")
print("Peak working set size: 36696064 bytes")
