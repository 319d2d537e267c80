# A Linux board on Rockchip's 4.19 kernel, which refuses limits that cross. The steps are from its
# device tree, and DDR's from a published report. Watts, thermal constants and trip points are
# estimates.
format: 1
name: rk3566
description: A Linux board with one cluster and a 4.19 kernel that refuses crossed limits
soc: [rk3566]
compute: compute/rk3566.yaml
kernel: "4.19.232"
commands:
  strings /sys/firmware/devicetree/base/model: Emulated RK3566 board
  strings /sys/firmware/devicetree/base/compatible: "rockchip,rk3566"
files:
  /sys/kernel/debug/rknpu/version: "RKNPU driver: v0.8.2"
clocks:
  - name: cpu
    kind: cpu
    driver: cpufreq
    cpus: [0, 1, 2, 3]
    governors: [schedutil, ondemand, userspace, performance, powersave]
    watts: 1.8
    steps_mhz: [408, 600, 816, 1104, 1416, 1608, 1800]
  - name: gpu
    kind: gpu
    driver: devfreq
    node: fde60000.gpu
    kernel_driver: mali
    load: true
    governors: [simple_ondemand, userspace, performance, powersave]
    watts: 1.2
    steps_mhz: [800, 700, 600, 400, 300, 200]
  - name: npu
    kind: npu
    driver: devfreq
    node: fde40000.npu
    kernel_driver: RKNPU
    governors: [rknpu_ondemand, userspace, performance, powersave]
    watts: 1.0
    steps_mhz: [200, 297, 400, 600, 700, 800, 900]
  - name: ddr
    kind: ddr
    driver: devfreq
    node: dmc
    load: true
    governors: [dmc_ondemand, userspace, performance, powersave]
    watts: 0.5
    steps_mhz: [324, 528, 780, 1056]
thermal:
  skin_c_per_w: 18
  zones:
    - {type: soc-thermal, follows: cpu}
    - {type: gpu-thermal, follows: gpu}
  trips:
    - {follows: cpu, at: 85, limits: [cpu]}
    - {follows: gpu, at: 85, limits: [gpu]}
