# MobileNetV2 on one CPU core, the GPU and the NPU of a mid-range phone, in float and in int8.
format: 1
name: effect-units
device: emu:dimensity-8050
workload: {runtime: litert, model: models/mobilenet-v2.yaml, backend: cpu, precision: fp32, threads: 1}
lock: {cpu: max, gpu: max, ddr: max}
measure: {warmup: 2, iterations: 30}
sweep:
  workload.backend: [cpu, gpu, npu]
  workload.precision: [fp32, int8]
