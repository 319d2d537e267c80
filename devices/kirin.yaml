# The node names are as reported for Kirin phones; no driver source is known. Every figure is an
# estimate.
format: 1
name: kirin
description: Policies numbered 0, 1 and 2, and a DDR clock beyond 31 bits
soc: [kirin]
compute: compute/kirin.yaml
kernel: "5.10.43"
properties:
  ro.product.model: Emulated Kirin
  ro.soc.model: kirin
  ro.board.platform: kirin
  ro.product.cpu.abi: arm64-v8a
  ro.build.version.release: "12"
  ro.build.version.sdk: "31"
  ro.build.fingerprint: hilbench/emulated/kirin:12
commands:
  dumpsys SurfaceFlinger: "GLES: ARM, Mali-G78, OpenGL ES 3.2 v1.r23p0-01rel0"
  service list: |
    0 android.hardware.neuralnetworks.IDevice/ipuadaptor: []
features: [battery]
clocks:
  - name: little
    kind: cpu
    work_per_cycle: 0.4
    driver: cpufreq
    cpus: [0, 1, 2, 3]
    governors: [schedutil, performance, powersave]
    watts: 0.9
    node: policy0
    steps_mhz: [418, 662, 903, 1144, 1377, 1530]
  - name: big
    kind: cpu
    driver: cpufreq
    cpus: [4, 5, 6]
    governors: [schedutil, performance, powersave]
    watts: 3.3
    node: policy1
    steps_mhz: [418, 826, 1210, 1594, 1882, 2150]
  - name: prime
    kind: cpu
    driver: cpufreq
    cpus: [7]
    governors: [schedutil, performance, powersave]
    watts: 2.5
    node: policy2
    steps_mhz: [1239, 1556, 1877, 2190, 2420, 2620]
  - name: gpu
    kind: gpu
    driver: devfreq
    node: gpufreq
    kernel_driver: mali
    governors: [simple_ondemand, userspace, performance, powersave]
    watts: 4.5
    steps_mhz: [166, 250, 360, 490, 625, 750]
  - name: npu
    kind: npu
    driver: devfreq
    node: npufreq
    governors: [simple_ondemand, userspace, performance, powersave]
    watts: 2.0
    steps_mhz: [300, 480, 640, 830, 1000]
  - name: ddr
    kind: ddr
    driver: devfreq
    node: ddrfreq
    governors: [simple_ondemand, userspace, performance, powersave]
    watts: 1.0
    steps_mhz: [418, 749, 1106, 1536, 2133, 2750]
  - name: l3
    kind: other
    driver: devfreq
    node: l3c_devfreq
    governors: [simple_ondemand, userspace, performance, powersave]
    watts: 0
    steps_mhz: [400, 800, 1200, 1600]
thermal:
  zones:
    - {type: cluster0, follows: little}
    - {type: cluster1, follows: big}
    - {type: gpu, follows: gpu}
    - {type: npu, follows: npu}
    - {type: shell_back, follows: skin}
    - {type: Battery, follows: battery}
  trips:
    - {follows: skin, at: 42, limits: [big, prime, gpu, npu]}
