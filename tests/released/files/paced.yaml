format: 1
name: frozen
device: emu:rk3566
workload: {runtime: litert, model: tone-mapper.yaml, backend: gpu, precision: fp16}
lock: {gpu: 600MHz}
load: {rate: 1fps, deadline: 2s}
measure: {warmup: 1, iterations: 12, sample_rate: 0.5Hz}
expect: {p50: <= 2s}
