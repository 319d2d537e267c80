# CPU and GPU steps are from a published dump of one device, with the GPU's ending where phones are
# said to. The DDR, LLCC and NPU steps are estimates. Watts, thermal constants and trip points are
# estimates.
format: 1
name: snapdragon-8-gen-3
description: Four clusters, a boost step, kgsl, a floor for DDR, LMh and no NPU node
soc: [SM8650, pineapple]
compute: compute/snapdragon-8-gen-3.yaml
kernel: "6.1.75"
properties:
  ro.product.model: Emulated Snapdragon 8 Gen 3
  ro.soc.model: SM8650
  ro.board.platform: pineapple
  ro.product.cpu.abi: arm64-v8a
  ro.build.version.release: "15"
  ro.build.version.sdk: "35"
  ro.build.fingerprint: hilbench/emulated/pineapple:15
commands:
  dumpsys SurfaceFlinger: "GLES: Qualcomm, Adreno (TM) 750, OpenGL ES 3.2 V@0762.10"
services: [vendor.thermal-engine, perf2-hal-1-0]
features: [battery, inverted_current, lmh, core_ctl]
clocks:
  - name: little
    kind: cpu
    work_per_cycle: 0.4
    driver: cpufreq
    cpus: [0, 1]
    governors: [walt, schedutil, performance, powersave]
    watts: 0.7
    steps_mhz: [364.8, 460.8, 556.8, 672, 787.2, 902.4, 1017.6, 1132.8, 1248, 1344, 1459.2, 1574.4, 1689.6,
      1804.8, 1920, 2035.2, 2150.4, 2265.6]
  - name: gold
    kind: cpu
    driver: cpufreq
    cpus: [2, 3, 4]
    governors: [walt, schedutil, performance, powersave]
    watts: 4.5
    steps_mhz: [499.2, 614.4, 729.6, 844.8, 960, 1075.2, 1190.4, 1286.4, 1401.6, 1497.6, 1612.8, 1708.8,
      1824, 1920, 2035.2, 2131.2, 2188.8, 2246.4, 2323.2, 2380.8, 2438.4, 2515.2, 2572.8, 2630.4,
      2707.2, 2764.8, 2841.6, 2899.2, 2956.8, 3014.4, 3072, 3148.8]
  - name: titanium
    kind: cpu
    driver: cpufreq
    cpus: [5, 6]
    governors: [walt, schedutil, performance, powersave]
    watts: 2.6
    steps_mhz: [499.2, 614.4, 729.6, 844.8, 960, 1075.2, 1190.4, 1286.4, 1401.6, 1497.6, 1612.8, 1708.8,
      1824, 1920, 2035.2, 2131.2, 2188.8, 2246.4, 2323.2, 2380.8, 2438.4, 2515.2, 2572.8, 2630.4,
      2707.2, 2764.8, 2841.6, 2899.2, 2956.8]
  - name: prime
    kind: cpu
    driver: cpufreq
    cpus: [7]
    governors: [walt, schedutil, performance, powersave]
    watts: 3.5
    c_per_w: 16
    boost_mhz: [3302.4]
    steps_mhz: [480, 576, 672, 787.2, 902.4, 1017.6, 1132.8, 1248, 1363.2, 1478.4, 1593.6, 1708.8, 1824,
      1939.2, 2035.2, 2112, 2169.6, 2246.4, 2304, 2380.8, 2438.4, 2496, 2553.6, 2630.4, 2688,
      2745.6, 2803.2, 2880, 2937.6, 2995.2, 3052.8]
  - name: gpu
    kind: gpu
    driver: kgsl
    governors: [msm-adreno-tz]
    watts: 6.5
    steps_mhz: [903, 834, 770, 720, 680, 629, 578, 500, 422, 366, 310, 231]
  - name: npu
    kind: npu
    driver: none
    watts: 2.5
    steps_mhz: [500, 800, 1100, 1400]
  - name: ddr
    kind: ddr
    driver: bus_dcvs
    node: DDR
    watts: 1.2
    steps_mhz: [547, 768, 1555, 1708, 2092, 2736, 3187, 3686, 4224]
  - name: llcc
    kind: other
    driver: bus_dcvs
    node: LLCC
    watts: 0
    steps_mhz: [300, 466, 600, 806, 933, 1066]
  - name: storage
    kind: other
    driver: devfreq
    node: 1d84000.ufshc
    watts: 0
    steps_mhz: [75, 300]
thermal:
  zones:
    - {type: cpu-0-0, follows: little}
    - {type: cpu-1-0, follows: gold}
    - {type: cpu-2-0, follows: titanium}
    - {type: cpu-3-0, follows: prime}
    - {type: gpuss-0, follows: gpu}
    - {type: nspss-0, follows: npu}
    - {type: ddr, follows: ddr}
    - {type: skin-msm-therm, follows: skin}
    - {type: battery, follows: battery}
    - {type: soc, reads: "72"}
    - {type: pm8550b-ibat-lvl0, reads: "-412"}
    - {type: vbat, reads: "4012"}
    - {type: pm8550b_tz, reads: "37000"}
    - {type: cpu-hw-trip-0, reads: "95000"}
    - {type: mmw0, reads: "-273000"}
    - {type: sdr0-pa, reads: "0"}
    - {type: modem-ambient}
  trips:
    - {follows: skin, at: 42, limits: [gold, titanium, prime, gpu, npu]}
    - {follows: gpu, at: 95, limits: [gpu]}
    - {follows: prime, at: 95, limits: [prime], by: lmh}
