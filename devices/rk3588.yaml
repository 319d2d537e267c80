# A Linux board whose two big clusters are of different silicon grades. The steps are from published
# tables. Watts, thermal constants and trip points are estimates.
format: 1
name: rk3588
description: A Linux board with two big clusters, and devfreq lists in both orders
soc: [rk3588, rk3588s]
compute: compute/rk3588.yaml
kernel: "5.10.160"
commands:
  strings /sys/firmware/devicetree/base/model: Emulated RK3588 board
  strings /sys/firmware/devicetree/base/compatible: "rockchip,rk3588"
files:
  /sys/kernel/debug/rknpu/version: "RKNPU driver: v0.9.8"
clocks:
  - name: little
    kind: cpu
    work_per_cycle: 0.4
    driver: cpufreq
    cpus: [0, 1, 2, 3]
    governors: [schedutil, ondemand, userspace, performance, powersave]
    watts: 1.2
    steps_mhz: [408, 600, 816, 1008, 1200, 1416, 1608, 1800]
  - name: big0
    kind: cpu
    driver: cpufreq
    cpus: [4, 5]
    governors: [schedutil, ondemand, userspace, performance, powersave]
    watts: 2.8
    steps_mhz: [408, 600, 816, 1008, 1200, 1416, 1608, 1800, 2016, 2208, 2256]
  - name: big1
    kind: cpu
    driver: cpufreq
    cpus: [6, 7]
    governors: [schedutil, ondemand, userspace, performance, powersave]
    watts: 2.8
    steps_mhz: [408, 600, 816, 1008, 1200, 1416, 1608, 1800, 2016, 2208, 2304]
  - name: gpu
    kind: gpu
    driver: devfreq
    node: fb000000.gpu
    kernel_driver: panthor
    load: true
    governors: [simple_ondemand, userspace, performance, powersave]
    watts: 3.5
    steps_mhz: [1000, 900, 800, 700, 600, 500, 400, 300]
  - name: npu
    kind: npu
    driver: devfreq
    node: fdab0000.npu
    kernel_driver: RKNPU
    governors: [rknpu_ondemand, userspace, performance, powersave]
    watts: 3.0
    steps_mhz: [300, 400, 500, 600, 700, 800, 900, 1000]
  - name: ddr
    kind: ddr
    driver: devfreq
    node: dmc
    load: true
    governors: [dmc_ondemand, userspace, performance, powersave]
    watts: 1.0
    steps_mhz: [528, 1068, 1560, 2112]
thermal:
  skin_c_per_w: 8
  zones:
    - {type: soc-thermal, follows: skin}
    - {type: bigcore0-thermal, follows: big0}
    - {type: bigcore1-thermal, follows: big1}
    - {type: littlecore-thermal, follows: little}
    - {type: gpu-thermal, follows: gpu}
    - {type: npu-thermal, follows: npu}
  trips:
    - {follows: big0, at: 85, limits: [big0, big1]}
    - {follows: gpu, at: 85, limits: [gpu]}
    - {follows: npu, at: 85, limits: [npu]}
