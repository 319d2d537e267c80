# An invented Snapdragon-style SoC; every figure is an estimate. No shipping phone is known to have
# its 3d00000.qcom,htp and 3d00000.qcom,ddr nodes: real Hexagon NPUs show no clock at all, and DDR
# takes only a floor. For a real layout, see snapdragon-8-gen-3.
format: 1
name: reference
description: An invented Snapdragon-style SoC on which every clock can be locked
compute: compute/reference.yaml
kernel: "6.1.75"
properties:
  ro.product.model: hilbench reference phone
  ro.soc.model: reference
  ro.board.platform: reference
  ro.product.cpu.abi: arm64-v8a
  ro.build.version.release: "17"
  ro.build.version.sdk: "37"
  ro.build.fingerprint: hilbench/emulated/reference:17
commands:
  dumpsys SurfaceFlinger: "GLES: Qualcomm, Adreno (TM) 740, OpenGL ES 3.2 V@0762.10"
  service list: |
    0 android.hardware.neuralnetworks.IDevice/qti-dsp: []
    1 android.hardware.neuralnetworks.IDevice/qti-gpu: []
services: [vendor.thermal-engine, vendor.perfd]
features: [battery, lmh, npu_manager]
clocks:
  - name: little
    kind: cpu
    work_per_cycle: 0.4
    driver: cpufreq
    cpus: [0, 1, 2]
    governors: [walt, schedutil, performance, powersave]
    watts: 0.9
    steps_mhz: [307.2, 556.8, 787.2, 1017.6, 1228.8, 1459.2, 1670.4, 1804.8, 2016]
  - name: big
    kind: cpu
    driver: cpufreq
    cpus: [3, 4, 5, 6]
    governors: [walt, schedutil, performance, powersave]
    watts: 4.5
    steps_mhz: [499.2, 729.6, 940.8, 1171.2, 1401.6, 1651.2, 1804.8, 2054.4, 2323.2, 2592, 2803.2]
  - name: prime
    kind: cpu
    driver: cpufreq
    cpus: [7]
    governors: [walt, schedutil, performance, powersave]
    watts: 2.8
    c_per_w: 16
    steps_mhz: [595.2, 864, 1132.8, 1363.2, 1593.6, 1804.8, 2092.8, 2342.4, 2592, 2841.6, 3187.2]
  - name: gpu
    kind: gpu
    driver: kgsl
    governors: [msm-adreno-tz]
    watts: 6.0
    steps_mhz: [903, 834, 770, 720, 680, 629, 578, 500, 422, 366, 310, 231]
  - name: npu
    kind: npu
    driver: devfreq
    node: 3d00000.qcom,htp
    load: true
    governors: [simple_ondemand, userspace, performance, powersave]
    watts: 2.5
    steps_mhz: [300, 500, 700, 900, 1100, 1250, 1400]
  - name: ddr
    kind: ddr
    driver: devfreq
    node: 3d00000.qcom,ddr
    load: true
    governors: [simple_ondemand, userspace, performance, powersave]
    watts: 1.2
    steps_mhz: [547, 768, 1555, 1708, 2092, 2736, 3187, 3686, 4224]
thermal:
  zones:
    - {type: cpu-0-0, follows: little}
    - {type: cpu-1-0, follows: big}
    - {type: cpu-2-0, follows: prime}
    - {type: gpuss-0, follows: gpu}
    - {type: nspss-0, follows: npu}
    - {type: ddr, follows: ddr}
    - {type: skin-msm-therm, follows: skin}
    - {type: battery, follows: battery}
    - {type: soc, reads: "72"}
    - {type: pm8550b-ibat-lvl0, reads: "-412"}
    - {type: vbat, reads: "4012"}
    - {type: pm8550b_tz, reads: "37000"}
    - {type: mmw0, reads: "-273000"}
    - {type: sdr0-pa, reads: "0"}
    - {type: modem-ambient}
  trips:
    - {follows: skin, at: 42, limits: [big, prime, gpu]}
    - {follows: skin, at: 45, limits: [npu]}
    - {follows: gpu, at: 90, limits: [gpu]}
    - {follows: prime, at: 90, limits: [prime], by: lmh}
