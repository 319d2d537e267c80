import sys

from common import MODE, begin, doubled, log

begin()
flags = dict(word.removeprefix("--").split("=", 1) for word in sys.argv[1:])
assert set(flags) <= {"model_path", "num_executions", "cpu_threads", "inputs", "output_file"}


def say(message):
    if MODE == "stderr":
        print(f"I 00:00:00.001234 executorch:executor_runner.cpp:100] {message}", file=sys.stderr)
    elif MODE != "no-logging":
        log("ExecuTorch", message)


tensor, number = flags["inputs"].split(",")
with open(tensor, "rb") as values, open(number, "rb") as factor:
    content = values.read()
    assert len(content) == 192 and factor.read() == (1).to_bytes(8, "little")
say(f"Resetting threadpool with num threads = {flags.get('cpu_threads', 4)}")
say(f"Model file {flags['model_path']} is loaded.")
if MODE == "no-backend":
    say("Backend VulkanBackend is not registered.")
    sys.exit(134)
say("Model loaded in 12.500000 ms.")
runs = int(flags["num_executions"])
for run in range(1, runs + 1):
    say(f"Iteration {run} of {runs}: {run:f} ms")
log("Another", f"Iteration {runs} of {runs}: 999.0 ms")
say(f"Model executed successfully {runs} time(s) in {runs * (runs + 1) / 2:f} ms.")
if "output_file" in flags:
    with open(f"{flags['output_file']}-0.bin", "wb") as output:
        output.write(doubled(content))
print("OutputX 0: tensor(sizes=[1, 4, 4, 3], [2., 2.])")
