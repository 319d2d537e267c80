import sys

from benchmark_model import SHARED, parse, switch
from common import begin, log

FLAGS = SHARED | dict.fromkeys(("use_cpu", "use_gpu", "use_npu", "use_profiler"), switch)
FLAGS |= dict.fromkeys(("dispatch_library_path", "compiler_plugin_library_path", "gpu-precision"), str)

begin()
flags = parse(sys.argv[1:], FLAGS, print)
if flags.get("use_gpu"):
    log(
        "tflite",
        "Replacing 6 out of 8 node(s) with delegate (LITERT_CL) node, yielding 3 partitions for subgraph 0 ().",
    )
if flags.get("use_npu"):
    log("litert", "[compiled_model.cc:20] Failed to apply compiler plugins: No compiler plugin found")
for line in (
    "\n========== BENCHMARK RESULTS ==========",
    "Model initialization: 40.25 ms",
    "Warmup (first):       9.50 ms",
    f"Inference (avg):      3.25 ms ({flags['num_runs']} runs)",
    "Inference (min):      3.00 ms",
    "Inference (max):      4.00 ms",
):
    print(f"INFO: [./litert/tools/benchmark_litert_model.h:90] {line}")
