import sys

from benchmark_model import SHARED, one_of, parse, switch
from common import MODE, begin, log

FLAGS = SHARED | dict.fromkeys(("use_cpu", "use_gpu", "use_npu", "use_profiler"), switch)
FLAGS |= dict.fromkeys(("dispatch_library_path", "compiler_plugin_library_path", "gpu-precision"), str)
FLAGS["qualcomm_htp_performance_mode"] = one_of("default", "sustained_high_performance", "burst")

begin()
flags = parse(sys.argv[1:], FLAGS, print)
if MODE == "idle":
    log(
        "tflite",
        "Replacing 8 out of 8 node(s) with delegate (TfLiteXNNPackDelegate) node, yielding 1 partitions",
    )
elif flags.get("use_gpu"):
    log(
        "tflite",
        "Replacing 6 out of 8 node(s) with delegate (LITERT_CL) node, yielding 3 partitions for subgraph 0 ().",
    )
elif flags.get("use_npu"):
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
