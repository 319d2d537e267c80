"""`runtime: litert`."""

from hilbench.workloads.litert.native import NativeLiteRt
from hilbench.workloads.litert.package import LiteRtPackage
from hilbench.workloads.runner.either import EitherRunner


class LiteRt(EitherRunner):
    python, native = LiteRtPackage(), NativeLiteRt()
