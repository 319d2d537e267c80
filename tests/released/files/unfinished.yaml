format: 1
name: unfinished
device: emu:rk3566
workload: {runtime: litert, model: small-warper.yaml, backend: cpu}
measure: {warmup: 1, iterations: 6, sample_rate: 1Hz}
sweep:
  workload.backend: [cpu, gpu]
