import argparse
import os
import sys

from common import MODE, begin, log

begin()
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--modelFile", type=argparse.FileType(), required=True)
parser.add_argument("--device", default="CPU")
for flag, default in {"--loopCount": 10, "--warmUpLoopCount": 3, "--numThreads": 2}.items():
    parser.add_argument(flag, type=int, default=default)
parser.add_argument("--cpuBindMode", choices="012")
parser.add_argument("--enableFp16", choices=("true", "false"))
parser.add_argument("--timeProfiling", choices=("true", "false"))
parser.add_argument("--inputShapes")
options = parser.parse_args()
if options.device not in ("CPU", "GPU", "NPU"):
    sys.exit(f"Device type:{options.device} is not supported.")
name = os.path.basename(options.modelFile.name)
print(f"ModelPath = {options.modelFile.name}\nLoopCount = {options.loopCount}\nDeviceType = {options.device}")
print(f"WarmUpLoopCount = {options.warmUpLoopCount}\nPrepareTime = 61.5 ms")
if MODE == "unused":
    log("MS_LITE", "[npu_manager.cc:1] IsSupportNPU] The current device NOT SUPPORT NPU.")
if options.timeProfiling == "true":
    print("opName\tavg(ms)\tpercent\tcalledTimes\topTotalTime\nconv1\t2.500000\t1.000000\t10\t25.000000")
    print("opType\tavg(ms)\tpercent\tcalledTimes\topTotalTime\nConv2D\t2.500000\t1.000000\t10\t25.000000")
times = "MinRunTime = 2.000000 ms, MaxRuntime = 4.000000 ms, AvgRunTime = 3.000000 ms"
print(f"Model = {name}, NumThreads = {options.numThreads}, {times}\nRun Benchmark {name} Success.")
