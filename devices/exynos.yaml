# The GPU nodes are those of Samsung's Exynos 9820 kernel. Every figure is an estimate. It has no
# compute model, so its clocks can be inspected and locked but no network can be costed on it.
format: 1
name: exynos
description: Samsung's Mali nodes on a 4.14 kernel; for clocks only
soc: [exynos9820]
kernel: "4.14.113"
properties:
  ro.product.model: Emulated Exynos
  ro.soc.model: exynos9820
  ro.board.platform: universal9820
  ro.product.cpu.abi: arm64-v8a
  ro.build.version.release: "12"
  ro.build.version.sdk: "31"
  ro.build.fingerprint: hilbench/emulated/universal9820:12
commands:
  dumpsys SurfaceFlinger: "GLES: ARM, Mali-G76, OpenGL ES 3.2 v1.r26p0-01eac0"
features: [battery]
clocks:
  - name: little
    kind: cpu
    work_per_cycle: 0.4
    driver: cpufreq
    cpus: [0, 1, 2, 3]
    governors: [schedutil, performance, powersave]
    watts: 0.9
    steps_mhz: [1950, 1586, 1157, 806, 442]
  - name: mid
    kind: cpu
    driver: cpufreq
    cpus: [4, 5]
    governors: [schedutil, performance, powersave]
    watts: 1.8
    steps_mhz: [2314, 1898, 1404, 962, 507]
  - name: big
    kind: cpu
    driver: cpufreq
    cpus: [6, 7]
    governors: [schedutil, performance, powersave]
    watts: 5.0
    steps_mhz: [2730, 2340, 1820, 1248, 520]
  - name: gpu
    kind: gpu
    driver: exynos_mali
    watts: 4.5
    steps_mhz: [156, 200, 260, 325, 377, 433, 572, 650, 702]
  - name: ddr
    kind: ddr
    driver: devfreq
    node: 17000010.devfreq_mif
    khz: true
    governors: [interactive]
    watts: 0.9
    steps_mhz: [2093, 1794, 1352, 845, 421]
thermal:
  zones:
    - {type: BIG, follows: big}
    - {type: G3D, follows: gpu}
    - {type: battery, follows: battery}
  trips:
    - {follows: big, at: 83, limits: [big]}
    - {follows: gpu, at: 83, limits: [gpu]}
