"""ncnn: its Python package, its C API and `benchncnn`."""
