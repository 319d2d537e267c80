# A typical SoC under ncnn: where a fit to its networks starts from.
# Written by benchmarks/model_prior.py. The CPU and the GPU are means over devices that ncnn's contributors
# measured (github.com/Tencent/ncnn, benchmark/). The NPU is an estimate.
format: 1
name: ncnn
compute:
  memory: {gbps: 41.83}
  units:
    cpu:
      gflops: {fp32: 49.8, fp16: 99.6, int8: 199.2}
      gbps: 23.35
      dispatch_us: 4.564
      wake_us: 50.0
      efficiency: {conv: 0.5982, pointwise: 0.8, depthwise: 0.2893, gemm: 0.2782, attention: 0.1984, recurrent: 0.2125,
        pool: 0.1445, reduce: 0.05019, transcendental: 0.01175, elementwise: 0.0586, norm: 0.002227, softmax: 0.008192,
        copy: 0.02973, transpose: 0.004086, resize: 0.03869, gather: 0.01275, custom: 0.006027, conv3x3: 2.687,
        wide_depthwise: 0.4096, unaligned: 1.258, remainders: 11.31, inputs: 0.01555, outputs: 0.1865,
        patches: 0.1491, tiles: 0.02846, activations: 1.863, weights: 0.8}
      cache_mb: 1.0
    gpu:
      gflops: {fp32: 262.6, fp16: 525.2}
      gbps: 29.25
      dispatch_us: 20.0
      wake_us: 799.8
      call_us: 560.7
      readback_gbps: 0.3733
      efficiency: {conv: 0.1536, pointwise: 0.5, depthwise: 0.0293, gemm: 0.2036, attention: 0.09642,
        recurrent: 0.05428, pool: 0.03718, reduce: 0.006586, transcendental: 0.004044, elementwise: 0.03518,
        norm: 0.002118, softmax: 0.008408, copy: 0.001548, transpose: 0.004843, resize: 0.01349, gather: 0.004342,
        custom: 0.002171, conv3x3: 1.119, wide_depthwise: 0.04642, unaligned: 0.6654, remainders: 0.7999,
        inputs: 0.01677, outputs: 0.05851, patches: 0.07231, tiles: 0.02075, activations: 1.127, weights: 0.8}
      cache_mb: 0.25
      warp: 16
      layout: nhwc4
      unsupported: [recurrent]
      unsupported_operators: [LayerNorm, Reduction]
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
