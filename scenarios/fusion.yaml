# Do the GPU and the NPU share a network that is meant to be split between them?
format: 1
device: emu:reference
experiment: {type: fusion, expect_fusion: true}
workload: {runtime: litert, model: models/unet.yaml, backend: fusion, precision: fp16}
measure: {duration: 30s}
lock: {gpu: max, npu: max, ddr: max}
