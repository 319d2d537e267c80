# Ten minutes flat out: when does it throttle, and what is left?
format: 1
device: emu:reference
experiment: soak
workload: {runtime: litert, model: models/mobilenet-v2.yaml, backend: gpu, precision: fp32}
measure: {duration: 10min}
