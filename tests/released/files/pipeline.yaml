format: 1
name: pipeline
device: emu:rk3566
experiment: pipeline
streams:
  tones:
    workload: {runtime: litert, model: tone-mapper.yaml, backend: gpu, precision: fp16}
  warp:
    workload: {runtime: litert, model: small-warper.yaml, backend: cpu}
measure: {warmup: 1, iterations: 6, sample_rate: 0.5Hz}
