# A language model answers one request after another: when does it throttle, and how fast is it then?
format: 1
device: emu:reference
experiment: soak
workload:
  runtime: llama.cpp
  model: models/decoder-1b.yaml  # on a real device, a GGUF file: `hilbench example chat.gguf` writes one
  backend: cpu
  prompt_tokens: 256
  generated_tokens: 64
measure: {duration: 3min, sample_rate: 2}
