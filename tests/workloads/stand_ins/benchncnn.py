import os
import re
import sys

from common import MODE, begin

begin()
sys.stdout = sys.stderr
loops, threads, powersave, gpu, cooling = map(int, sys.argv[1:6])
pairs = dict(word.split("=", 1) for word in sys.argv[6:])
if not re.fullmatch(r"\[\d+(,\d+){0,3}\]", pairs.get("shape", "")):
    sys.exit("input tensor shape empty!")
if gpu >= 0 and MODE != "no-vulkan":
    print(f"[0 {'llvmpipe' if MODE == 'software' else 'Mali-G57'}]  queueC=0[2]  queueG=0[2]  queueT=0[2]")
if powersave not in (0, 1, 2):
    print(f"powersave {powersave} not supported")
    powersave = 0
print(f"loop_count = {loops}\nnum_threads = {threads}\npowersave = {powersave}\ngpu_device = {gpu}")
print(f"cooling_down = {cooling}")
name, time_ms = "squeezenet" if MODE == "old" else pairs["param"], 10.0
if MODE == "unknown-layer" or not os.path.exists(pairs["param"]):
    print("layer Swish2 not exists or registered\nnetwork graph not ready")
    time_ms = 0.0
if MODE == "layers":
    print("Convolution  conv1   700.00us    |\nArgMax  best   0.25ms    |\n" * loops, end="")
print(f"{name:>20}  min = {time_ms:7.2f}  max = {time_ms:7.2f}  avg = {time_ms:7.2f}")
