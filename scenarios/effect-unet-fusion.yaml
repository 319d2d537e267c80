# A U-Net gets faster at each step: its thin, large ends moved to the GPU, operators fused, then fp16.
format: 1
name: effect-unet-fusion
device: emu:reference
workload: {runtime: litert, model: models/unet.yaml, backend: fusion, precision: fp32}
lock: {cpu: max, gpu: max, npu: max, ddr: max}
measure: {warmup: 2, iterations: 30}
variants:
  npu-only: {workload.backend: npu, workload.scheduler: {fuse_operators: false}}
  gpu-npu-gpu: {workload.scheduler: {fuse_operators: false}}
  conv-relu-fused: {workload.scheduler: {fuse_operators: true}}
  fp16: {workload.scheduler: {fuse_operators: true}, workload.precision: fp16}
