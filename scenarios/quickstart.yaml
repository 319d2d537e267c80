# A GPU clock sweep on an emulated phone. It needs no device, no root and no extras.
# Its model is a table of layers, which only the emulator runs. For a rooted device, copy this file, name a
# .tflite file (`hilbench example mobilenet.tflite` writes one), and run it with -d SERIAL.
format: 1
name: quickstart
device: emu:reference
workload:
  runtime: litert
  model: models/mobilenet-v2.yaml
  backend: gpu
  precision: fp16
lock: {cpu: 50%, ddr: max}
measure: {warmup: 10, iterations: 700}
sweep:
  lock.gpu: [min, 422MHz, 680MHz, max]
