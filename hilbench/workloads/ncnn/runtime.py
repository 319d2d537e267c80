"""`runtime: ncnn`."""

from hilbench.workloads.ncnn.native import NativeNcnn
from hilbench.workloads.ncnn.package import NcnnPackage
from hilbench.workloads.runner.either import EitherRunner


class Ncnn(EitherRunner):
    python, native = NcnnPackage(), NativeNcnn()
