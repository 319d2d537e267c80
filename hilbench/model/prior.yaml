# A typical SoC: the efficiencies of a profile that states none, and where a fit starts unless it is to ncnn's
# networks. Stored profiles depend on these efficiencies, so they must not change. The CPU and the GPU are means over
# six devices that ncnn's contributors measured (github.com/Tencent/ncnn, benchmark/). The NPU is an estimate.
format: 1
name: prior
compute:
  memory: {gbps: 57.73}
  units:
    cpu:
      gflops: {fp32: 64.26, fp16: 128.5, int8: 257.1}
      gbps: 40.37
      dispatch_us: 4.847
      wake_us: 50.0
      efficiency: {conv: 0.521, conv3x3: 2.58, pointwise: 0.8, depthwise: 0.2382, wide_depthwise: 0.4178,
        gemm: 0.2686, attention: 0.1803, recurrent: 0.1463, pool: 0.07575, reduce: 0.02959, elementwise: 0.04436,
        transcendental: 0.01256, norm: 0.001717, softmax: 0.00585, copy: 0.03402, transpose: 0.002442,
        resize: 0.02526, gather: 0.00878, custom: 0.003249, unaligned: 0.7898, outputs: 0.01786, patches: 0.08537,
        tiles: 0.02859, activations: 0.9819, weights: 0.8}
      cache_mb: 1.0
    gpu:
      gflops: {fp32: 327.3, fp16: 654.6}
      gbps: 16.54
      dispatch_us: 24.87
      wake_us: 2489.0
      efficiency: {conv: 0.2026, conv3x3: 1.952, pointwise: 0.5, depthwise: 0.04126, wide_depthwise: 0.05631,
        gemm: 0.151, attention: 0.05478, recurrent: 0.03845, pool: 0.01668, reduce: 0.002975, elementwise: 0.01747,
        transcendental: 0.004652, norm: 0.001616, softmax: 0.005909, copy: 0.001495, transpose: 0.003106,
        resize: 0.009407, gather: 0.003076, custom: 0.001538, unaligned: 0.2289, outputs: 0.02748, patches: 0.04304,
        tiles: 0.01199, activations: 1.539, weights: 0.8}
      cache_mb: 0.25
      warp: 16
      layout: nhwc4
      unsupported: [recurrent]
    npu:
      gflops: {fp16: 1000.0, int8: 2000.0}
      gbps: 15.0
      dispatch_us: 15.0
      wake_us: 200.0
      efficiency: {conv: 0.7, conv3x3: 0.7, pointwise: 0.6, depthwise: 0.04, wide_depthwise: 0.04, gemm: 0.6,
        attention: 0.15, recurrent: 0.002, pool: 0.01, reduce: 0.004, elementwise: 0.008, transcendental: 0.002,
        norm: 0.0005, softmax: 0.0005, copy: 0.008, transpose: 0.0005, resize: 0.0005, gather: 2.0e-05,
        custom: 0.0001, unaligned: 100.0, outputs: 0.03, patches: 1.0, tiles: 1.0, activations: 0.9, weights: 0.9}
      lanes: 32
      cache_mb: 1.0
      layout: tiled
      dynamic_slowdown: 10.0
