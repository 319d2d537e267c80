format: 1
name: fitted
compute:
  memory: {gbps: 106.1}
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
      gflops: {fp32: 794.4, fp16: 1589.0}
      gbps: 74.2
      dispatch_us: 7.111
      wake_us: 515.5
      efficiency: {conv: 0.1213, conv3x3: 0.1472, pointwise: 0.5, depthwise: 0.06289, wide_depthwise: 0.03466,
        gemm: 0.09295, attention: 0.03372, recurrent: 0.02367, pool: 0.01027, reduce: 0.001831, elementwise: 0.01046,
        transcendental: 0.002854, norm: 0.0009947, softmax: 0.003637, copy: 0.0009203, transpose: 0.001912,
        resize: 0.005753, gather: 0.002332, custom: 0.0009467, unaligned: 0.1397, outputs: 0.0208, patches: 0.02829,
        tiles: 0.00682, activations: 2.127, weights: 0.8}
      cache_mb: 0.25
      warp: 16
      layout: nhwc4
      unsupported: [recurrent]
      calibration: {networks: 3, error_percent: 87.79}
