import os
import sys

from common import MODE, begin, doubled, log

GRAPH = "the model graph will"
SHARED = {"graph": str, "num_runs": int, "min_secs": float, "max_secs": float, "num_threads": int}
SHARED |= {"warmup_runs": int, "warmup_min_secs": float}
TEXTS = """gpu_backend nnapi_accelerator_name external_delegate_path external_delegate_options input_layer
input_layer_shape input_layer_value_files output_filepath delegate_serialize_dir delegate_serialize_token"""
SWITCHES = """use_gpu use_nnapi use_xnnpack gpu_precision_loss_allowed nnapi_allow_fp16 enable_op_profiling
gpu_inference_for_sustained_speed"""


def one_of(*choices):
    return lambda value: choices[choices.index(value)]


def switch(value):
    return one_of("true", "false")(value) == "true"


FLAGS = SHARED | dict.fromkeys(TEXTS.split(), str) | dict.fromkeys(SWITCHES.split(), switch)
FLAGS["nnapi_execution_preference"] = one_of(
    "fast_single_answer", "sustained_speed", "low_power", "undefined"
)
FLAGS["nnapi_execution_priority"] = one_of("default", "low", "medium", "high")


def parse(words, known, say):
    flags, unconsumed = {}, []
    for word in words:
        name, _, value = word.removeprefix("--").partition("=")
        if name in known and name not in flags:
            flags[name] = known[name](value)
        else:
            unconsumed.append(word)
    if unconsumed:
        say(f"WARN: Unconsumed cmdline flags: {' '.join(unconsumed)}")
    return flags


def statistics(count, time_us):
    if count == 1:
        return f"count=1 curr={time_us}"
    return f"count={count} first={time_us} curr={time_us} min={time_us - 100} max={time_us + 900} avg={time_us} std=50"


def main(words, say=print):
    flags = parse(words, FLAGS, say)
    say("INFO: STARTING!")
    say(f"INFO: Graph: [{flags['graph']}]")
    if not os.path.exists(flags["graph"]) or not os.path.exists(flags.get("external_delegate_path", "/")):
        say("ERROR: Benchmarking failed.")
        return 1
    named = {"use_gpu": "GPU", "use_nnapi": "NNAPI", "external_delegate_path": "EXTERNAL"}
    for delegate in (name for flag, name in named.items() if flags.get(flag)):
        if MODE == "unused":
            say(f"INFO: Though {delegate} delegate is explicitly applied, {GRAPH} not be executed.")
            say("VERBOSE: Replacing 9 out of 9 node(s) with delegate (TfLiteXNNPackDelegate) node")
        else:
            say(f"INFO: Explicitly applied {delegate} delegate, and {GRAPH} be completely executed.")
    if MODE == "redone":
        log("ExecutionBuilder", "cpuFallbackFull")
    init_us = 90000
    if "delegate_serialize_dir" in flags:
        kernels = os.path.join(flags["delegate_serialize_dir"], flags["delegate_serialize_token"])
        init_us = 7000 if os.path.exists(kernels) else init_us
        open(kernels, "w").close()
    say(f"INFO: Initialized session in {init_us / 1000}ms.")
    # The counts are lower bounds: the real program goes on for these times, unless they are set.
    warmup = max(flags.get("warmup_runs", 1), int(flags.get("warmup_min_secs", 0.5) * 200))
    runs = max(flags.get("num_runs", 50), int(flags.get("min_secs", 1) * 200))
    time_us = 5000 + os.getpid() * (runs == 1)
    for line in (statistics(warmup, 8000), statistics(runs, time_us)):
        say("INFO: Running benchmark for at least so many iterations")
        say(f"INFO: {line}")
    say(f"INFO: Inference timings in us: Init: {init_us}, First inference: 8000, Inference (avg): {time_us}")
    if flags.get("enable_op_profiling"):
        say("Operator-wise Profiling Info for Regular Benchmark Runs:\n====== Run Order ======")
        say("\t[node type]\t[first]\t[avg ms]\t[%]\t[cdf%]\t[mem KB]\t[times called]\t[Name]")
        say("\tTfLiteGpuDelegateV2\t5.1\t5.0\t100.0%\t100.0%\t0.000\t1\t[y]:1")
    if "output_filepath" in flags:
        name, path = flags["input_layer_value_files"].replace("::", "\0").split(":")
        assert name.replace("\0", ":") == flags["input_layer"] and flags["input_layer_shape"] == "1,4,4,3"
        with open(path, "rb") as values, open(flags["output_filepath"], "wb") as outputs:
            outputs.write(doubled(values.read()))
    return 0


if __name__ == "__main__":
    begin()
    sys.exit(main(sys.argv[1:]))
