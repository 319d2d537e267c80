# Long enough for the top clock to throttle.
format: 1
name: gpu-sweep
device: emu:reference
workload: {runtime: litert, model: ../scenarios/models/mobilenet-v2.yaml, backend: gpu, precision: fp32}
lock: {cpu: 50%, ddr: max}
measure: {warmup: 10, duration: 4min, sample_rate: 1Hz}
sweep:
  lock.gpu: [max, 680MHz, 422MHz]
expect: {p99: "<= 15ms"}
