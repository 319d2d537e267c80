format: 1
name: streams
device: emu:rk3566
streams:
  tones:
    workload: {runtime: litert, model: tone-mapper.yaml, backend: gpu, precision: fp16}
    load: {rate: 2fps}
  warp:
    workload: {runtime: litert, model: small-warper.yaml, backend: cpu}
    load: {rate: 2fps}
measure: {warmup: 1, iterations: 6, sample_rate: 0.5Hz}
