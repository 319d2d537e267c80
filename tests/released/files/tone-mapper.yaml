# Cheap convolutions over a full-HD frame: few FLOPs for each byte moved.
format: 1
name: tone-mapper
input: 1920x1080x4
layers:
  - {op: conv, channels: 8, activation: relu}
  - repeat: 4
    layers:
      - {op: depthwise, kernel: 3}
      - {op: conv, activation: relu}
  - {op: conv, channels: 4}
