import os
import sys

from common import MODE, begin, doubled

begin()
model, inputs, loops, mask = sys.argv[1:]
assert int(mask) in (0, 1, 2, 3, 4, 7)
if not os.path.exists(model):
    sys.exit("rknn_init fail! ret=-1")
print("rknn_api/rknnrt version: 2.3.0 (c949ad889d@2024-11-07T11:35:33), driver version: 0.9.8\nWarmup ...")
if MODE == "run-error":
    print("rknn run error -1")
    sys.exit(0)
for heading, runs in (("", 5), ("Begin perf ...\n", int(loops))):
    print(heading, end="")
    for run in range(runs):
        print(f"{run:4}: Elapse Time = {run + 1:.2f}ms, FPS = {1000 / (run + 1):.2f}")
if inputs:
    with open(inputs, "rb") as file, open("rt_output0.npy", "wb") as output:
        header = file.readline()
        assert b"(1, 4, 4, 3)" in header, "npy shape match failed!"
        assert b"'<f4', 'fortran_order': False" in header, "the real program would misread this"
        output.write(header + doubled(file.read()))
    print("Save output to rt_output0.npy")
