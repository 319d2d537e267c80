# RK3588, at its top clocks.
# Every figure is an estimate: peaks are unit width times clock, and the rest is typical of such units.
# Compile times are 20 ms a kernel (1 ms from a cache) on a 94 GFLOPS core, scaled to this CPU's cores.
# `hilbench model fit` replaces a unit's speeds with measured ones.
format: 1
name: rk3588
compute:
  memory: {gbps: 33.8, llc_mb: 0, watts: 0.9}  # 64-bit LPDDR4X at 2112 MHz
  units:
    cpu:  # four Cortex-A76 at 2256 MHz, 16 fp32 FLOPs a cycle each
      gflops: {fp32: 144, fp16: 289, int8: 578}
      gbps: 18
      cores: 4
      cache_mb: 1
      dispatch_us: 5
      wake_us: 50
      compile_ms_per_kernel: 0.52
      cached_ms_per_kernel: 0.52
      watts: 5.0
    gpu:  # Mali-G610 MP4: 256 lanes at 1000 MHz
      gflops: {fp32: 512, fp16: 1024, int8: 2048}
      gbps: 20
      dispatch_us: 45
      wake_us: 270
      warp: 16
      workgroup: 64
      cache_mb: 0.25
      layout: nhwc4
      unsupported: [recurrent]
      nnapi_unsupported: [attention, gather, norm, transpose]
      dynamic_slowdown: 2
      compile_ms_per_kernel: 52
      cached_ms_per_kernel: 2.6
      watts: 3.0
    npu:  # three cores of 1,024 int8 multiply-accumulates a cycle at 1000 MHz
      gflops: {fp16: 3000, int8: 6000}
      gbps: 18
      dispatch_us: 10
      wake_us: 200
      lanes: 32
      cache_mb: 2
      layout: tiled
      nnapi_unsupported: [attention, gather, norm, recurrent, transpose]
      dynamic_slowdown: 10
      compile_ms_per_kernel: 52
      cached_ms_per_kernel: 2.6
      watts: 2.0
