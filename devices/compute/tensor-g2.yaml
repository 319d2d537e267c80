# Tensor G2, at its top clocks.
# Every figure is an estimate: peaks are unit width times clock, and the rest is typical of such units.
# Compile times are 20 ms a kernel (1 ms from a cache) on a 94 GFLOPS core, scaled to this CPU's cores.
# `hilbench model fit` replaces a unit's speeds with measured ones.
format: 1
name: tensor-g2
compute:
  memory: {gbps: 50.8, llc_mb: 8, watts: 1.2}  # 64-bit LPDDR5 at 3172 MHz
  units:
    cpu:  # two Cortex-X1 at 32 fp32 FLOPs a cycle, two A78 at 16
      gflops: {fp32: 257, fp16: 514, int8: 1030}
      gbps: 22
      cores: 4
      cache_mb: 1
      dispatch_us: 5
      wake_us: 50
      compile_ms_per_kernel: 0.29
      cached_ms_per_kernel: 0.29
      watts: 5.5
    gpu:  # Mali-G710 MP7: 448 lanes at 848 MHz
      gflops: {fp32: 760, fp16: 1520, int8: 3040}
      gbps: 30
      dispatch_us: 35
      wake_us: 210
      warp: 16
      workgroup: 64
      cache_mb: 0.25
      layout: nhwc4
      unsupported: [recurrent]
      nnapi_unsupported: [attention, gather, norm, transpose]
      dynamic_slowdown: 2
      compile_ms_per_kernel: 29
      cached_ms_per_kernel: 1.5
      watts: 4.0
    npu:  # Edge TPU: the vendor publishes no peak
      gflops: {fp16: 2500, int8: 5000}
      gbps: 30
      dispatch_us: 10
      wake_us: 200
      lanes: 64
      cache_mb: 2
      layout: tiled
      nnapi_unsupported: [attention, gather, norm, recurrent, transpose]
      dynamic_slowdown: 10
      compile_ms_per_kernel: 29
      cached_ms_per_kernel: 1.5
      watts: 2.0
