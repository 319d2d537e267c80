# MobileNetV2 at width 1.0 (Sandler et al., 2018, table 2), with batch normalisation folded in.
format: 1
name: mobilenet-v2
input: 224x224x3
layers:
  - {name: stem, op: conv, channels: 32, kernel: 3, stride: 2, activation: relu6}
  - {op: depthwise, kernel: 3, activation: relu6}
  - {op: conv, channels: 16}

  - {op: conv, channels: 96, activation: relu6}
  - {op: depthwise, kernel: 3, stride: 2, activation: relu6}
  - {op: conv, channels: 24}
  - repeat: 1
    layers:
      - {op: conv, channels: 144, activation: relu6}
      - {op: depthwise, kernel: 3, activation: relu6}
      - {op: conv, channels: 24}
      - {op: add, inputs: [-1, -4]}

  - {op: conv, channels: 144, activation: relu6}
  - {op: depthwise, kernel: 3, stride: 2, activation: relu6}
  - {op: conv, channels: 32}
  - repeat: 2
    layers:
      - {op: conv, channels: 192, activation: relu6}
      - {op: depthwise, kernel: 3, activation: relu6}
      - {op: conv, channels: 32}
      - {op: add, inputs: [-1, -4]}

  - {op: conv, channels: 192, activation: relu6}
  - {op: depthwise, kernel: 3, stride: 2, activation: relu6}
  - {op: conv, channels: 64}
  - repeat: 3
    layers:
      - {op: conv, channels: 384, activation: relu6}
      - {op: depthwise, kernel: 3, activation: relu6}
      - {op: conv, channels: 64}
      - {op: add, inputs: [-1, -4]}

  - {op: conv, channels: 384, activation: relu6}
  - {op: depthwise, kernel: 3, activation: relu6}
  - {op: conv, channels: 96}
  - repeat: 2
    layers:
      - {op: conv, channels: 576, activation: relu6}
      - {op: depthwise, kernel: 3, activation: relu6}
      - {op: conv, channels: 96}
      - {op: add, inputs: [-1, -4]}

  - {op: conv, channels: 576, activation: relu6}
  - {op: depthwise, kernel: 3, stride: 2, activation: relu6}
  - {op: conv, channels: 160}
  - repeat: 2
    layers:
      - {op: conv, channels: 960, activation: relu6}
      - {op: depthwise, kernel: 3, activation: relu6}
      - {op: conv, channels: 160}
      - {op: add, inputs: [-1, -4]}

  - {op: conv, channels: 960, activation: relu6}
  - {op: depthwise, kernel: 3, activation: relu6}
  - {op: conv, channels: 320}

  - {op: conv, channels: 1280, activation: relu6}
  - {op: global_pool}
  - {name: classifier, op: dense, channels: 1000}
  - {op: softmax}
