# One undeclared operator in each block cuts a model into so many partitions that the CPU alone wins.
format: 1
name: effect-nnapi-partitions
device: emu:tensor-g2
workload: {runtime: litert, model: models/patch-mixer.yaml, backend: nnapi, precision: fp32}
lock: {cpu: max, ddr: max}
measure: {warmup: 2, iterations: 30}
sweep:
  workload.backend: [cpu, nnapi]
