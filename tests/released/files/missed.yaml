format: 1
device: emu:rk3566
workload: {runtime: litert, model: small-warper.yaml}
measure: {warmup: 1, iterations: 30}
expect: {p50: <= 1ms}
