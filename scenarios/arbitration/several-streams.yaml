# Three streams on one unit. The NPU runs each job to its end, so a short one queues behind a long one.
# The GPU is slower, but shares its time in slices, and the short stream's latency varies less.
format: 1
name: several-streams
duration: 120s
profile: reference
priorities: false
clients:
  - name: classifier
    uid: 10101
    model: ../models/mobilenet-v2.yaml
    precision: fp16
    arrivals: {pattern: periodic, every: 33.3ms}
  - name: enhancer
    uid: 10102
    model: ../models/unet.yaml
    precision: fp16
    arrivals: {pattern: poisson, every: 500ms}
  - name: gallery
    uid: 10103
    model: ../models/patch-mixer.yaml
    precision: fp16
    arrivals: {pattern: poisson, every: 200ms}
variants:
  npu: {unit: npu}
  gpu: {unit: gpu}
