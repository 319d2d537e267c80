# Two camera streams on one NPU: each alone, then together, in step and staggered.
format: 1
device: emu:reference
experiment: corun
streams:
  detector:
    workload: {runtime: litert, model: models/mobilenet-v2.yaml, backend: npu, precision: int8}
    load: {rate: 30fps, phase: 1ms}
  enhancer:
    workload: {runtime: litert, model: models/mobilenet-v2.yaml, backend: npu, precision: fp16, batch: 4}
    load: {rate: 30fps}
lock: {npu: max, ddr: max}
measure: {iterations: 700}
sweep:
  streams.enhancer.load.phase: [0ms, 6ms]
