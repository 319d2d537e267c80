# For `hilbench tune`: the least time per frame on a Mali-G52, where no call may take over 250 ms.
format: 1
name: tune
device: emu:rk3566
workload: {runtime: litert, model: models/mobilenet-v2.yaml, backend: gpu}
lock: {cpu: max, gpu: max, ddr: max}
sweep:
  workload.scheduler.workgroup: {from: 32, to: 256, step: 32}
  workload.precision: [fp32, fp16]
  workload.batch: [1, 2, 4, 8]
expect:
  p50: "<= 250ms"
