# CPU and GPU steps are from published tables; the memory bus's are estimates between its known ends.
# Watts, thermal constants and trip points are estimates.
format: 1
name: tensor-g2
description: Mali outside devfreq, a memory bus in kHz, and power rails
soc: [GS201, Tensor G2]
compute: compute/tensor-g2.yaml
kernel: "5.10.198"
properties:
  ro.product.model: Emulated Tensor G2
  ro.soc.model: GS201
  ro.board.platform: gs201
  ro.product.cpu.abi: arm64-v8a
  ro.build.version.release: "15"
  ro.build.version.sdk: "35"
  ro.build.fingerprint: hilbench/emulated/gs201:15
commands:
  dumpsys SurfaceFlinger: "GLES: ARM, Mali-G710, OpenGL ES 3.2 v1.r46p0-01eac0"
  service list: |
    0 android.hardware.neuralnetworks.IDevice/google-edgetpu: []
services: [vendor.power-hal-aidl]
features: [battery, odpm]
clocks:
  - name: little
    kind: cpu
    work_per_cycle: 0.4
    driver: cpufreq
    cpus: [0, 1, 2, 3]
    governors: [sched_pixel, schedutil, performance, powersave]
    watts: 1.0
    steps_mhz: [300, 574, 738, 930, 1098, 1197, 1328, 1401, 1598, 1704, 1803]
  - name: mid
    kind: cpu
    driver: cpufreq
    cpus: [4, 5]
    governors: [sched_pixel, schedutil, performance, powersave]
    watts: 2.0
    steps_mhz: [400, 553, 696, 799, 910, 1024, 1197, 1328, 1491, 1663, 1836, 1999, 2130, 2253, 2348]
  - name: big
    kind: cpu
    driver: cpufreq
    cpus: [6, 7]
    governors: [sched_pixel, schedutil, performance, powersave]
    watts: 5.0
    steps_mhz: [500, 851, 984, 1106, 1277, 1426, 1582, 1745, 1826, 2048, 2188, 2252, 2401, 2507, 2630, 2704,
      2802, 2850]
  - name: gpu
    kind: gpu
    driver: pixel_mali
    node: 28000000.mali
    watts: 5.0
    steps_mhz: [848, 762, 701, 572, 510, 471, 400, 351, 302, 251, 202]
  - name: npu
    kind: npu
    driver: none
    watts: 2.0
    steps_mhz: [226, 627, 845, 1066]
  - name: ddr
    kind: ddr
    driver: devfreq
    node: 17000010.devfreq_mif
    khz: true
    governors: [interactive]
    watts: 1.0
    steps_mhz: [3172, 2730, 2535, 2288, 2028, 1716, 1539, 1352, 1014, 845, 676, 546, 421]
  - name: display
    kind: other
    driver: devfreq
    node: 17000040.devfreq_disp
    khz: true
    governors: [interactive]
    watts: 0
    steps_mhz: [664, 533, 400, 267, 134]
thermal:
  zones:
    - {type: LITTLE, follows: little}
    - {type: MID, follows: mid}
    - {type: BIG, follows: big}
    - {type: G3D, follows: gpu}
    - {type: TPU, follows: npu}
    - {type: skin_therm, follows: skin}
    - {type: battery, follows: battery}
    - {type: soc, reads: "20"}
    - {type: batoilo, reads: "4900"}
  trips:
    - {follows: skin, at: 41, limits: [mid, big, gpu]}
