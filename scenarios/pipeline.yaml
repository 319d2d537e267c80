# Preprocessing on the CPU, a network on the NPU and postprocessing on the GPU: in series, then overlapped.
format: 1
device: emu:reference
experiment: pipeline
streams:
  preprocess:
    workload: {runtime: litert, model: models/small-warper.yaml, backend: cpu, threads: 2}
  network:
    workload: {runtime: litert, model: models/unet.yaml, backend: npu, precision: int8}
  postprocess:
    workload: {runtime: litert, model: models/mobilenet-v2.yaml, backend: gpu, precision: fp16}
lock: {cpu: 75%, gpu: 75%, npu: max, ddr: max}
