# A small network whose layers suit the NPU (convolutions) and the GPU (warps) in turn.
format: 1
name: small-warper
input: 56x56x3
layers:
  - {name: stem, op: conv, channels: 192, kernel: 3, activation: relu}
  - repeat: 6
    layers:
      - {op: conv, activation: relu}
      - {op: grid_sample}
  - {name: flow, op: conv, channels: 2}
