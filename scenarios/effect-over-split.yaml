# A small model split layer by layer loses to the GPU alone. A minimum segment mends it.
format: 1
name: effect-over-split
device: emu:reference
workload: {runtime: litert, model: models/small-warper.yaml, backend: fusion, precision: fp16}
lock: {cpu: max, gpu: max, npu: max, ddr: max}
measure: {warmup: 2, iterations: 30}
variants:
  gpu-only: {workload.backend: gpu}
  split: {workload.scheduler: {min_segment: 1}}
  min-segment: {workload.scheduler: {min_segment: 4}}
