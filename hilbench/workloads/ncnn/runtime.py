"""`runtime: ncnn`."""

from hilbench.workloads.ncnn.package import NcnnPackage

Ncnn = NcnnPackage
