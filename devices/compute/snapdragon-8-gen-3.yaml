# Snapdragon 8 Gen 3, at its top clocks.
# Every figure is an estimate: peaks are unit width times clock, and the rest is typical of such units.
# Compile times are 20 ms a kernel (1 ms from a cache) on a 94 GFLOPS core, scaled to this CPU's cores.
# `hilbench model fit` replaces a unit's speeds with measured ones.
format: 1
name: snapdragon-8-gen-3
compute:
  memory: {gbps: 67.6, llc_mb: 6, watts: 1.6}  # 64-bit LPDDR5X at 4224 MHz
  units:
    cpu:  # one Cortex-X4 and five A720, about 32 fp32 FLOPs a cycle each
      gflops: {fp32: 600, fp16: 1200, int8: 2400}
      gbps: 35
      cores: 6
      cache_mb: 1
      dispatch_us: 5
      wake_us: 50
      compile_ms_per_kernel: 0.19
      cached_ms_per_kernel: 0.19
      watts: 8.0
    gpu:  # Adreno 750: 1,536 lanes at 903 MHz
      gflops: {fp32: 2770, fp16: 5540, int8: 8300}
      gbps: 47
      dispatch_us: 20
      wake_us: 120
      warp: 64
      workgroup: 64
      cache_mb: 0.25
      layout: nhwc4
      unsupported: [recurrent]
      nnapi_unsupported: [attention, gather, norm, transpose]
      dynamic_slowdown: 2
      compile_ms_per_kernel: 19
      cached_ms_per_kernel: 0.94
      watts: 6.0
    npu:  # Hexagon: the vendor publishes no peak
      gflops: {fp16: 17000, int8: 34000}
      gbps: 47
      dispatch_us: 10
      wake_us: 200
      lanes: 64
      cache_mb: 2
      layout: tiled
      nnapi_unsupported: [attention, gather, norm, recurrent, transpose]
      dynamic_slowdown: 10
      compile_ms_per_kernel: 19
      cached_ms_per_kernel: 0.94
      watts: 2.5
