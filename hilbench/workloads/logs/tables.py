"""The earlier place of `hilbench.inputs.tables`."""

from hilbench.inputs.tables import cells, rows

__all__ = ["cells", "rows"]
