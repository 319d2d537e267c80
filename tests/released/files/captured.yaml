# Captured by `hilbench inspect --save`. Tables, zone names and versions are the device's own.
# Watts and thermal constants are defaults, and any `compute` an estimate: see `hilbench model fit`.
format: 1
name: profile
description: Captured from Emulated RK3566 board
soc: [rk3566]
kernel: 4.19.232
root: true
properties: {}
services: []
features: []
commands: {strings /sys/firmware/devicetree/base/model: Emulated RK3566 board, strings /sys/firmware/devicetree/base/compatible: 'vendor,rk3566'}
files: {/proc/rknpu/version: 'RKNPU driver: v0.8.2'}
clocks:
- name: cpu
  kind: cpu
  driver: cpufreq
  node: policy0
  cpus: [0, 1, 2, 3]
  governors: [schedutil, ondemand, userspace, performance, powersave]
  steps_mhz: [408.0, 600.0, 816.0, 1104.0, 1416.0, 1608.0, 1800.0]
- name: gpu
  kind: gpu
  driver: devfreq
  node: fde60000.gpu
  governors: [simple_ondemand, userspace, performance, powersave]
  kernel_driver: mali
  load: true
  steps_mhz: [200.0, 300.0, 400.0, 600.0, 700.0, 800.0]
- name: npu
  kind: npu
  driver: devfreq
  node: fde40000.npu
  governors: [rknpu_ondemand, userspace, performance, powersave]
  kernel_driver: RKNPU
  load: true
  steps_mhz: [200.0, 297.0, 400.0, 600.0, 700.0, 800.0, 900.0]
- name: ddr
  kind: ddr
  driver: devfreq
  node: dmc
  governors: [dmc_ondemand, userspace, performance, powersave]
  kernel_driver: ddr
  load: true
  steps_mhz: [324.0, 528.0, 780.0, 1056.0]
thermal:
  zones:
  - {type: soc-thermal, follows: skin}
  - {type: gpu-thermal, follows: gpu}
  trips: []
compute:
  memory: {gbps: 8.4, llc_mb: 0.0, watts: 0.3}
  units:
    cpu:
      gflops: {fp32: 57.6, fp16: 115.0, int8: 230.0}
      gbps: 4.5
      dispatch_us: 15.0
      wake_us: 50.0
      cores: 4
      cache_mb: 0.5
      compile_ms_per_kernel: 1.3
      cached_ms_per_kernel: 1.3
      watts: 1.6
    gpu:
      gflops: {fp32: 38.4, fp16: 76.8, int8: 154.0}
      gbps: 4.0
      dispatch_us: 120.0
      wake_us: 720.0
      cache_mb: 0.25
      warp: 8
      workgroup: 256
      layout: nhwc4
      unsupported: [recurrent]
      nnapi_unsupported: [attention, gather, norm, transpose]
      dynamic_slowdown: 2.0
      compile_ms_per_kernel: 130.0
      cached_ms_per_kernel: 6.5
      watts: 1.0
    npu:
      gflops: {fp16: 460.0, int8: 920.0}
      gbps: 4.5
      dispatch_us: 30.0
      wake_us: 200.0
      lanes: 16
      cache_mb: 0.25
      layout: tiled
      nnapi_unsupported: [attention, gather, norm, recurrent, transpose]
      dynamic_slowdown: 10.0
      compile_ms_per_kernel: 130.0
      cached_ms_per_kernel: 6.5
      watts: 0.8
