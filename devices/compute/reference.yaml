# A Snapdragon-style flagship that no vendor sells, at its top clocks.
# Every figure is an estimate: peaks are unit width times clock, and the rest is typical of such units.
# Compile times are 20 ms a kernel (1 ms from a cache) on a 94 GFLOPS core, scaled to this CPU's cores.
# `hilbench model fit` replaces a unit's speeds with measured ones.
format: 1
name: reference
compute:
  memory: {gbps: 67.6, llc_mb: 8, watts: 1.6}  # 64-bit LPDDR5X at 4224 MHz
  units:
    cpu:  # five big cores near 2.9 GHz, 32 fp32 FLOPs a cycle each
      gflops: {fp32: 470, fp16: 940, int8: 1880}
      gbps: 30
      cores: 5
      cache_mb: 1
      dispatch_us: 5
      wake_us: 50
      compile_ms_per_kernel: 0.2
      cached_ms_per_kernel: 0.2
      watts: 6.5
    gpu:  # 512 lanes at 903 MHz
      gflops: {fp32: 920, fp16: 1840, int8: 2760}
      gbps: 45
      dispatch_us: 25
      wake_us: 150
      warp: 64
      workgroup: 64
      cache_mb: 0.25
      layout: nhwc4
      unsupported: [recurrent]
      nnapi_unsupported: [attention, gather, norm, transpose]
      dynamic_slowdown: 2
      compile_ms_per_kernel: 20
      cached_ms_per_kernel: 1
      watts: 4.5
    npu:  # 4,096 int8 multiply-accumulates a cycle at 1400 MHz
      gflops: {fp16: 5700, int8: 11400}
      gbps: 45
      dispatch_us: 10
      wake_us: 200
      lanes: 64
      cache_mb: 2
      layout: tiled
      nnapi_unsupported: [attention, gather, norm, recurrent, transpose]
      dynamic_slowdown: 10
      compile_ms_per_kernel: 20
      cached_ms_per_kernel: 1
      watts: 2.0
