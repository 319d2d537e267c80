# A model that waits for memory gains from fp16 and from operator fusion, and most from both.
format: 1
name: effect-bandwidth
device: emu:snapdragon-8-gen-3
workload: {runtime: litert, model: models/tone-mapper.yaml, backend: gpu, precision: fp32}
lock: {cpu: max, gpu: max, ddr: max}
measure: {warmup: 2, iterations: 30}
variants:
  plain: {workload.scheduler: {fuse_operators: false}}
  fp16: {workload.scheduler: {fuse_operators: false}, workload.precision: fp16}
  fused: {workload.scheduler: {fuse_operators: true}}
  both: {workload.scheduler: {fuse_operators: true}, workload.precision: fp16}
