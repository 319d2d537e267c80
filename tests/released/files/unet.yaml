# A small U-Net that enhances a 720p frame: two steps down, ten residual blocks, two steps up.
format: 1
name: unet
input: 1280x720x3
layers:
  - {name: enter, op: conv, channels: 8, kernel: 3, activation: relu}
  - {name: down1, op: conv, channels: 16, kernel: 3, stride: 2, activation: relu}
  - {name: down2, op: conv, channels: 64, kernel: 3, stride: 2, activation: relu}
  - repeat: 10
    layers:
      - {op: conv, kernel: 3, activation: relu}
      - {op: conv, kernel: 3}
      - {op: add, inputs: [-1, -3], activation: relu}
  - {name: narrow1, op: conv, channels: 16, activation: relu}
  - {name: up1, op: resize, scale: 2}
  - {name: skip1, op: add, inputs: [up1, down1]}
  - {name: narrow2, op: conv, channels: 8, kernel: 3, activation: relu}
  - {name: up2, op: resize, scale: 2}
  - {name: skip2, op: add, inputs: [up2, enter]}
  - {name: leave, op: conv, channels: 3, kernel: 3, activation: sigmoid}
