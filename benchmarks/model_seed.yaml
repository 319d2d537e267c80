# What benchmarks/model_prior.py starts from: estimates of a typical SoC's costs, none of them fitted.
format: 1
name: seed
compute:
  memory: {gbps: 30}
  units:
    cpu:
      gflops: {fp32: 50, fp16: 100, int8: 200}
      gbps: 20
      dispatch_us: 10
      wake_us: 50
      cache_mb: 1
      efficiency: {conv: 0.6, conv3x3: 1.6, pointwise: 0.8, depthwise: 0.25, wide_depthwise: 0.25, gemm: 0.4, attention: 0.4, recurrent: 0.2, pool: 0.06, reduce: 0.025, elementwise: 0.06, transcendental: 0.008, norm: 0.004, softmax: 0.008, copy: 0.04, transpose: 0.012, resize: 0.04, gather: 0.012, custom: 0.006, unaligned: 1.2, remainders: 2, inputs: 0.04, outputs: 0.12, patches: 0.12, tiles: 0.04, activations: 0.8, weights: 0.8}
    gpu:
      gflops: {fp32: 100, fp16: 200}
      gbps: 20
      dispatch_us: 50
      wake_us: 1000
      call_us: 1000
      readback_gbps: 1
      cache_mb: 0.25
      warp: 16
      layout: nhwc4
      unsupported: [recurrent]
      # ncnn's source has had Vulkan layers for these only since September 2025 and February 2026.
      unsupported_operators: [LayerNorm, Reduction]
      efficiency: {conv: 0.4, conv3x3: 1.0, pointwise: 0.5, depthwise: 0.15, wide_depthwise: 0.15, gemm: 0.25, attention: 0.25, recurrent: 0.1, pool: 0.04, reduce: 0.015, elementwise: 0.04, transcendental: 0.015, norm: 0.004, softmax: 0.015, copy: 0.025, transpose: 0.008, resize: 0.025, gather: 0.008, custom: 0.004, unaligned: 0.8, remainders: 1, inputs: 0.02, outputs: 0.08, patches: 0.08, tiles: 0.025, activations: 0.8, weights: 0.8}
    npu:
      gflops: {fp16: 1000, int8: 2000}
      gbps: 15
      dispatch_us: 15
      wake_us: 200
      cache_mb: 1
      lanes: 32
      layout: tiled
      dynamic_slowdown: 10
      efficiency: {conv: 0.7, conv3x3: 0.7, pointwise: 0.6, depthwise: 0.04, wide_depthwise: 0.04, gemm: 0.6, attention: 0.15, recurrent: 0.002, pool: 0.01, reduce: 0.004, elementwise: 0.008, transcendental: 0.002, norm: 0.0005, softmax: 0.0005, copy: 0.008, transpose: 0.0005, resize: 0.0005, gather: 0.00002, custom: 0.0001, unaligned: 100, outputs: 0.03, patches: 1, tiles: 1, activations: 0.9, weights: 0.9}
