# A camera at 30 frames a second, each of which must be done within 20 ms.
format: 1
device: emu:reference
experiment: paced
workload: {runtime: litert, model: models/mobilenet-v2.yaml, backend: gpu, precision: fp16}
lock: {cpu: 50%, gpu: 310MHz, ddr: max}
load: {rate: 30fps, deadline: 20ms}
measure: {iterations: 900}
sweep:
  load.arrivals: [fixed, poisson]
