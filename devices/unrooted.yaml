# A retail phone: no root, and thermal zones that the shell user cannot read, so temperatures come
# from dumpsys. Of the GPU, only the load shows. Every figure is an estimate.
format: 1
name: unrooted
description: A retail phone on which nothing can be locked, and only dumpsys shows heat
compute: compute/snapdragon-8-gen-3.yaml
kernel: "6.1.75"
root: false
shell_may_read: [/sys/class/kgsl/kgsl-3d0/gpubusy, /sys/class/kgsl/kgsl-3d0/gpu_model]
properties:
  ro.product.model: Emulated retail phone
  ro.soc.model: retail
  ro.board.platform: retail
  ro.product.cpu.abi: arm64-v8a
  ro.build.version.release: "15"
  ro.build.version.sdk: "35"
  ro.build.fingerprint: hilbench/emulated/retail:15
commands:
  dumpsys SurfaceFlinger: "GLES: Qualcomm, Adreno (TM) 750, OpenGL ES 3.2 V@0762.10"
features: [battery]
clocks:
  - name: little
    kind: cpu
    work_per_cycle: 0.4
    driver: cpufreq
    cpus: [0, 1, 2, 3]
    governors: [walt, schedutil, performance, powersave]
    watts: 1.0
    steps_mhz: [364.8, 787.2, 1248, 1689.6, 2265.6]
  - name: big
    kind: cpu
    driver: cpufreq
    cpus: [4, 5, 6]
    governors: [walt, schedutil, performance, powersave]
    watts: 4.5
    steps_mhz: [499.2, 1075.2, 1612.8, 2131.2, 2630.4, 3148.8]
  - name: prime
    kind: cpu
    driver: cpufreq
    cpus: [7]
    governors: [walt, schedutil, performance, powersave]
    watts: 3.5
    steps_mhz: [480, 1132.8, 1824, 2496, 3052.8, 3302.4]
  - name: gpu
    kind: gpu
    driver: kgsl
    governors: [msm-adreno-tz]
    watts: 6.5
    steps_mhz: [903, 770, 680, 578, 422, 231]
  - name: npu
    kind: npu
    driver: none
    watts: 2.5
    steps_mhz: [500, 800, 1100, 1400]
thermal:
  zones:
    - {type: cpu-1-0, follows: big}
    - {type: skin-msm-therm, follows: skin}
  trips:
    - {follows: skin, at: 42, limits: [big, prime, gpu]}
