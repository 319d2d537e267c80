# The NPU would run the layer `mix` faster, but it stays on the GPU: the move costs more than it saves.
format: 1
name: effect-costly-move
device: emu:reference
workload: {runtime: litert, model: models/wide-features.yaml, backend: fusion, precision: fp16}
lock: {cpu: max, gpu: max, npu: max, ddr: max}
measure: {warmup: 2, iterations: 30}
variants:
  stays: {workload.scheduler: {}}
  moved: {workload.scheduler: {pinned: {mix: npu}}}
