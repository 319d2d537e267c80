# CPU and GPU steps are from a published survey of one phone; the DDR and NPU steps are estimates.
# Watts, thermal constants and trip points are estimates.
format: 1
name: dimensity-8050
description: Descending tables, ppm, gpufreq v2 and a decoy GPU in devfreq
soc: [MT6893]
compute: compute/dimensity-8050.yaml
kernel: "5.10.168"
properties:
  ro.product.model: Emulated Dimensity 8050
  ro.soc.model: MT6893
  ro.board.platform: mt6893
  ro.product.cpu.abi: arm64-v8a
  ro.build.version.release: "13"
  ro.build.version.sdk: "33"
  ro.build.fingerprint: hilbench/emulated/mt6893:13
commands:
  dumpsys SurfaceFlinger: "GLES: ARM, Mali-G77 MC9, OpenGL ES 3.2 v1.r32p1-01eac0"
  service list: |
    0 android.hardware.neuralnetworks.IDevice/mtk-gpu: []
    1 android.hardware.neuralnetworks.IDevice/mtk-neuron: []
services: [thermal_core]
features: [battery, ppm, ged_ski]
clocks:
  - name: little
    kind: cpu
    work_per_cycle: 0.4
    driver: cpufreq
    cpus: [0, 1, 2, 3]
    governors: [schedutil, performance, powersave]
    watts: 1.2
    steps_mhz: [2000, 1800, 1725, 1625, 1525, 1450, 1350, 1250, 1075, 1000, 925, 850, 750, 675, 600, 500]
  - name: big
    kind: cpu
    driver: cpufreq
    cpus: [4, 5, 6]
    governors: [schedutil, performance, powersave]
    watts: 3.6
    steps_mhz: [2600, 2507, 2354, 2200, 1985, 1855, 1740, 1624, 1537, 1451, 1335, 1162, 1046, 902, 700, 437]
  - name: prime
    kind: cpu
    driver: cpufreq
    cpus: [7]
    governors: [schedutil, performance, powersave]
    watts: 2.0
    steps_mhz: [3000, 2892, 2713, 2600, 2463, 2284, 2141, 1998, 1820, 1632, 1482, 1370, 1258, 1108, 921, 659]
  - name: gpu
    kind: gpu
    driver: gpufreq_v2
    watts: 5.0
    steps_mhz: [886, 879, 873, 867, 861, 854, 848, 842, 836, 825, 815, 805, 795, 785, 775, 765, 755, 745,
      735, 725, 715, 705, 695, 685, 675, 654, 634, 614, 593, 573, 553, 532, 512, 492, 471, 451,
      431, 410, 390, 370, 350]
  - name: decoy
    kind: gpu
    driver: devfreq
    node: 13000000.mali
    governors: [dummy]
    decoy_of: gpu
    watts: 0
    steps_mhz: [350, 886]
  - name: npu
    kind: npu
    driver: none
    watts: 2.0
    steps_mhz: [300, 600, 900]
  - name: ddr
    kind: ddr
    driver: devfreq
    node: mtk-dvfsrc-devfreq
    governors: [userspace, simple_ondemand, performance, powersave]
    watts: 0.9
    steps_mhz: [400, 600, 800, 933, 1200, 1600, 1866, 2133]
thermal:
  zones:
    - {type: mtktscpu, follows: big}
    - {type: gpu1, follows: gpu}
    - {type: mtktsAP, follows: skin}
    - {type: mtktsbattery, follows: battery}
    - {type: mtktspa, reads: "-127000"}
    - {type: mtktscharger, reads: "0"}
  trips:
    - {follows: skin, at: 43, limits: [big, prime, gpu]}
