# A language model with the sizes of Llama 3.2 1B, in 4-bit blocks.
format: 1
name: decoder-1b
decoder:
  blocks: 16
  width: 2048
  feed_forward: 8192
  vocabulary: 128256
  heads: 32
  kv_heads: 8
  weights: q4_0
  output_weights: q6_k
