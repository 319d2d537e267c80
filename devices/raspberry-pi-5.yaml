# The firmware throttles from 80 C, and no cpufreq node shows it. Watts and thermal constants are estimates.
# It has no compute model, so no network can be costed on it.
format: 1
name: raspberry-pi-5
description: One cluster, which the firmware throttles behind the kernel's back; for clocks only
soc: [bcm2712]
kernel: "6.6.51"
commands:
  strings /sys/firmware/devicetree/base/model: Emulated Raspberry Pi 5
  strings /sys/firmware/devicetree/base/compatible: "brcm,bcm2712"
features: [pi_firmware]
clocks:
  - name: cpu
    kind: cpu
    driver: cpufreq
    cpus: [0, 1, 2, 3]
    governors: [ondemand, schedutil, userspace, performance, powersave]
    watts: 5.0
    c_per_w: 3
    steps_mhz: [1500, 1600, 1700, 1800, 1900, 2000, 2100, 2200, 2300, 2400]
thermal:
  idle_watts: 2.7
  skin_c_per_w: 7
  zones:
    - {type: cpu-thermal, follows: cpu}
  trips:
    - {follows: cpu, at: 80, limits: [cpu], by: firmware}
