# A camera model at 30 fps beside a language model: each alone, then together on one GPU.
format: 1
device: emu:reference
experiment: corun
streams:
  camera:
    workload: {runtime: litert, model: models/mobilenet-v2.yaml, backend: gpu, precision: fp16}
    load: {rate: 30fps, deadline: 33ms}
  assistant:
    workload:
      runtime: llama.cpp
      model: models/decoder-1b.yaml  # on a real device, a GGUF file: `hilbench example chat.gguf` writes one
      backend: gpu
      prompt_tokens: 128
      generated_tokens: 64
lock: {gpu: max, ddr: max}
measure: {duration: 30s}
# sweep: {streams.camera.workload.backend: [gpu, npu]}  # what another unit would gain
