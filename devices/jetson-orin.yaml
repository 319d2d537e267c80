# An Orin Nano. The nodes and the trip points follow public reports. The steps are a selection, and watts and
# thermal constants are estimates. It has no compute model, so no network can be costed on it.
format: 1
name: jetson-orin
description: A GPU named by its chip, a memory clock in firmware and an INA3221; for clocks only
soc: [tegra234]
kernel: "5.10.192"
commands:
  strings /sys/firmware/devicetree/base/model: Emulated Jetson Orin Nano
  strings /sys/firmware/devicetree/base/compatible: "nvidia,tegra234"
features: [ina3221]
clocks:
  - name: cluster0
    kind: cpu
    driver: cpufreq
    cpus: [0, 1, 2, 3]
    governors: [schedutil, ondemand, userspace, performance, powersave]
    watts: 2.4
    steps_mhz: [115.2, 422.4, 729.6, 960, 1190.4, 1344, 1510.4]
  - name: cluster1
    kind: cpu
    driver: cpufreq
    cpus: [4, 5]
    governors: [schedutil, ondemand, userspace, performance, powersave]
    watts: 1.2
    steps_mhz: [115.2, 422.4, 729.6, 960, 1190.4, 1344, 1510.4]
  - name: gpu
    kind: gpu
    driver: devfreq
    node: 17000000.ga10b
    kernel_driver: gk20a
    governors: [nvhost_podgov, userspace, performance, powersave]
    watts: 6.0
    steps_mhz: [306, 408, 510, 612, 624.75]
  - name: ddr
    kind: ddr
    driver: bpmp
    watts: 1.5
    steps_mhz: [204, 665.6, 1600, 2133]
thermal:
  idle_watts: 4.0
  skin_c_per_w: 3
  zones:
    - {type: CPU-therm, follows: cluster0}
    - {type: GPU-therm, follows: gpu}
    - {type: CV0-therm, reads: "-256000"}
    - {type: SOC0-therm, follows: skin}
    - {type: tj-therm, follows: gpu}
  trips:
    - {follows: cluster0, at: 99, limits: [cluster0, cluster1, gpu]}
    - {follows: gpu, at: 99, limits: [cluster0, cluster1, gpu]}
