# RK3566, at its top clocks.
# Every figure is an estimate: peaks are unit width times clock, and the rest is typical of such units.
# Compile times are 20 ms a kernel (1 ms from a cache) on a 94 GFLOPS core, scaled to this CPU's cores.
# `hilbench model fit` replaces a unit's speeds with measured ones.
format: 1
name: rk3566
compute:
  memory: {gbps: 8.4, llc_mb: 0, watts: 0.3}  # 32-bit LPDDR4 at 1056 MHz
  units:
    cpu:  # four Cortex-A55 at 1800 MHz, 8 fp32 FLOPs a cycle each
      gflops: {fp32: 57.6, fp16: 115, int8: 230}
      gbps: 4.5
      cores: 4
      cache_mb: 0.5
      dispatch_us: 15
      wake_us: 50
      compile_ms_per_kernel: 1.3
      cached_ms_per_kernel: 1.3
      watts: 1.6
    gpu:  # Mali-G52 2EE: 24 lanes at 800 MHz
      gflops: {fp32: 38.4, fp16: 76.8, int8: 154}
      gbps: 4.0
      dispatch_us: 120
      wake_us: 720
      warp: 8
      workgroup: 256  # an untuned shader's 16x16 tile
      cache_mb: 0.25
      layout: nhwc4
      unsupported: [recurrent]
      nnapi_unsupported: [attention, gather, norm, transpose]
      dynamic_slowdown: 2
      compile_ms_per_kernel: 130
      cached_ms_per_kernel: 6.5
      watts: 1.0
    npu:  # 512 int8 multiply-accumulates a cycle at 900 MHz
      gflops: {fp16: 460, int8: 920}
      gbps: 4.5
      dispatch_us: 30
      wake_us: 200
      lanes: 16
      cache_mb: 0.25
      layout: tiled
      nnapi_unsupported: [attention, gather, norm, recurrent, transpose]
      dynamic_slowdown: 10
      compile_ms_per_kernel: 130
      cached_ms_per_kernel: 6.5
      watts: 0.8
