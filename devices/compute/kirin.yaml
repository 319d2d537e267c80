# A Kirin-style SoC, at its top clocks.
# Every figure is an estimate: peaks are unit width times clock, and the rest is typical of such units.
# Compile times are 20 ms a kernel (1 ms from a cache) on a 94 GFLOPS core, scaled to this CPU's cores.
# `hilbench model fit` replaces a unit's speeds with measured ones.
format: 1
name: kirin
compute:
  memory: {gbps: 44.0, llc_mb: 4, watts: 1.1}  # 64-bit LPDDR5 at 2750 MHz
  units:
    cpu:  # four big cores near 2.3 GHz, 16 fp32 FLOPs a cycle each
      gflops: {fp32: 145, fp16: 290, int8: 580}
      gbps: 18
      cores: 4
      cache_mb: 1
      dispatch_us: 5
      wake_us: 50
      compile_ms_per_kernel: 0.52
      cached_ms_per_kernel: 0.52
      watts: 5.0
    gpu:  # 512 lanes at 750 MHz
      gflops: {fp32: 770, fp16: 1540, int8: 1540}
      gbps: 26
      dispatch_us: 40
      wake_us: 240
      warp: 32
      workgroup: 64
      cache_mb: 0.25
      layout: nhwc4
      unsupported: [recurrent]
      nnapi_unsupported: [attention, gather, norm, transpose]
      dynamic_slowdown: 2
      compile_ms_per_kernel: 52
      cached_ms_per_kernel: 2.6
      watts: 4.0
    npu:  # one 16x16x16 fp16 cube at 1000 MHz
      gflops: {fp16: 8200, int8: 16400}
      gbps: 28
      dispatch_us: 10
      wake_us: 200
      lanes: 16
      cache_mb: 2
      layout: tiled
      nnapi_unsupported: [attention, gather, norm, recurrent, transpose]
      dynamic_slowdown: 10
      compile_ms_per_kernel: 52
      cached_ms_per_kernel: 2.6
      watts: 2.0
