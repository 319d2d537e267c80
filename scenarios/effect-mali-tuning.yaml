# MobileNetV2 on a Mali-G52: the time per frame falls with tuned workgroups, a batch, and int8.
format: 1
name: effect-mali-tuning
device: emu:rk3566
workload: {runtime: litert, model: models/mobilenet-v2.yaml, backend: gpu, precision: fp16}
lock: {cpu: max, gpu: max, ddr: max}
measure: {warmup: 2, iterations: 30}
variants:
  default: {workload.batch: 1}
  tuned: {workload.scheduler: {workgroup: tuned}}
  batch-4: {workload.scheduler: {workgroup: tuned}, workload.batch: 4}
  int8: {workload.scheduler: {workgroup: tuned}, workload.batch: 4, workload.precision: int8}
