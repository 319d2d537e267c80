"""LiteRT, which was TensorFlow Lite: its Python package, its C APIs and `benchmark_model`."""
