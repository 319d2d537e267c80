# Raise the frame rate, holding each step until the temperature settles, to find the rate to ship.
format: 1
device: emu:reference
experiment: ramp
workload: {runtime: litert, model: models/unet.yaml, backend: gpu, precision: fp16}
lock: {gpu: max, ddr: max}
measure: {sample_rate: 2Hz}
sweep:
  load.rate: {from: 4, to: 13}
