import os
import sys

from common import MODE, begin, log

begin()
loops, warmup, forward, threads, precision = map(int, sys.argv[2:7])
print("MNN benchmark")
print(
    f"Forward type: { {0: 'CPU', 3: 'OpenCL', 7: 'Vulkan'}.get(forward, 'N/A') } thread={threads} precision={precision}"
)
print(f"--------> Benchmarking... loop = {loops}, warmup = {warmup}")
features = "The device supports: i8sdot:0, fp16:0, i8mm: 0"
log("MNNJNI", features) if MODE == "logcat" else print(features)
if MODE == "logcat":
    log("SomeApp", "open /data/cache failed: No such file or directory")
if MODE == "no-session":
    log("MNNJNI", "Can't run session because not resized")
if MODE == "unused":
    log("MNNJNI", f"Can't Find type={forward} backend, use 0 instead")
for name in os.listdir(sys.argv[1]):
    if not name.startswith("."):
        print(f"[ - ] {name:24}    max =    9.000ms  min =    7.000ms  avg =    8.000ms")
