# The same load cold, at room temperature and hot. The emulator sets its own ambient.
# With a real chamber, add `conditions: {chamber: "./chamber set {celsius} --wait"}`, or hilbench asks you.
format: 1
device: emu:reference
experiment: {type: zones, max_spread: 15%}
workload: {runtime: litert, model: models/unet.yaml, backend: npu, precision: int8}
measure: {duration: 5min, sample_rate: 2Hz}
sweep:
  conditions.ambient: [0, 25, 35]
