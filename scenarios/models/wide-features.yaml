# One convolution that the NPU runs faster, between layers whose tensors are too large for the cache.
format: 1
name: wide-features
input: 512x512x3
layers:
  - {name: stem, op: conv, channels: 64, kernel: 3, activation: relu}
  - {name: mix, op: conv, channels: 64, activation: relu}
  - {name: head, op: conv, channels: 3}
