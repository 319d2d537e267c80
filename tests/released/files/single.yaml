format: 1
name: single
device: emu:rk3566
workload: {runtime: litert, model: small-warper.yaml, backend: gpu, precision: fp16, layers: true}
lock: {gpu: 600MHz}
measure: {warmup: 1, iterations: 10, rounds: 2, sample_rate: 1Hz}
expect: {p50: <= 2s, model_ratio: 3}
