# Dimensity 8050, at its top clocks.
# Every figure is an estimate: peaks are unit width times clock, and the rest is typical of such units.
# Compile times are 20 ms a kernel (1 ms from a cache) on a 94 GFLOPS core, scaled to this CPU's cores.
# `hilbench model fit` replaces a unit's speeds with measured ones.
format: 1
name: dimensity-8050
compute:
  memory: {gbps: 34.1, llc_mb: 2, watts: 0.9}  # 64-bit LPDDR4X at 2133 MHz
  units:
    cpu:  # four Cortex-A78, 16 fp32 FLOPs a cycle each
      gflops: {fp32: 173, fp16: 346, int8: 690}
      gbps: 18
      cores: 4
      cache_mb: 1
      dispatch_us: 5
      wake_us: 50
      compile_ms_per_kernel: 0.43
      cached_ms_per_kernel: 0.43
      watts: 4.5
    gpu:  # Mali-G77 MC9: 288 lanes at 886 MHz
      gflops: {fp32: 510, fp16: 1020, int8: 2040}
      gbps: 22
      dispatch_us: 40
      wake_us: 240
      warp: 16
      workgroup: 64
      cache_mb: 0.25
      layout: nhwc4
      unsupported: [recurrent]
      nnapi_unsupported: [attention, gather, norm, transpose]
      dynamic_slowdown: 2
      compile_ms_per_kernel: 43
      cached_ms_per_kernel: 2.2
      watts: 3.5
    npu:  # APU 3.0
      gflops: {fp16: 1600, int8: 3200}
      gbps: 20
      dispatch_us: 10
      wake_us: 200
      lanes: 32
      cache_mb: 2
      layout: tiled
      nnapi_unsupported: [attention, gather, norm, recurrent, transpose]
      dynamic_slowdown: 10
      compile_ms_per_kernel: 43
      cached_ms_per_kernel: 2.2
      watts: 1.5
