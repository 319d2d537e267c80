# ConvNeXt-style blocks. Each has a layer normalisation, which the NNAPI drivers here do not declare.
format: 1
name: patch-mixer
input: 128x128x3
layers:
  - {name: patches, op: conv, channels: 64, kernel: 4, stride: 4}
  - repeat: 12
    layers:
      - {op: depthwise, kernel: 3}
      - {op: layer_norm}
      - {op: conv, channels: 128, activation: relu}
      - {op: conv, channels: 64}
      - {op: add, inputs: [-1, -5]}
  - {op: global_pool}
  - {name: classifier, op: dense, channels: 100}
