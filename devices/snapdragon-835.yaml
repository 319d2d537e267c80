# An older Qualcomm layout on a 4.4 kernel: DDR moves by bandwidth votes, and one zone counts in whole
# degrees. Every figure is an estimate. It has no compute model.
format: 1
name: snapdragon-835
description: Bandwidth votes for DDR on a 4.4 kernel; for clocks only
soc: [msm8998]
kernel: "4.4.223"
properties:
  ro.product.model: Emulated Snapdragon 835
  ro.soc.model: msm8998
  ro.board.platform: msm8998
  ro.product.cpu.abi: arm64-v8a
  ro.build.version.release: "11"
  ro.build.version.sdk: "30"
  ro.build.fingerprint: hilbench/emulated/msm8998:11
commands:
  dumpsys SurfaceFlinger: "GLES: Qualcomm, Adreno (TM) 540, OpenGL ES 3.2 V@0490.0"
services: [vendor.thermal-engine, vendor.perfd]
features: [battery]
clocks:
  - name: little
    kind: cpu
    work_per_cycle: 0.4
    driver: cpufreq
    cpus: [0, 1, 2, 3]
    governors: [schedutil, ondemand, userspace, performance, powersave]
    watts: 1.0
    steps_mhz: [300, 672, 1094.4, 1478.4, 1900.8]
  - name: big
    kind: cpu
    driver: cpufreq
    cpus: [4, 5, 6, 7]
    governors: [schedutil, ondemand, userspace, performance, powersave]
    watts: 3.5
    steps_mhz: [300, 806.4, 1267.2, 1804.8, 2457.6]
  - name: gpu
    kind: gpu
    driver: kgsl
    governors: [msm-adreno-tz, performance, powersave]
    watts: 3.0
    steps_mhz: [710, 670, 596, 515, 414, 342, 257]
  - name: ddr
    kind: ddr
    driver: bandwidth
    node: "soc:qcom,cpubw"
    governors: [bw_hwmon, performance, powersave]
    watts: 0.8
    steps_mhz: [100, 200, 412, 547, 768, 902]
  - name: gpu-vote
    kind: other
    driver: bandwidth
    node: "soc:qcom,gpubw"
    watts: 0
    steps_mhz: [100, 902]
thermal:
  zones:
    - {type: cpu4-gold-usr, follows: big}
    - {type: msm_therm, follows: skin, whole_degrees: true}
    - {type: battery, follows: battery}
  trips:
    - {follows: skin, at: 42, limits: [big], by: daemon}
    - {follows: gpu, at: 85, limits: [gpu]}
