"""Zifencei: the fence between stores and instruction fetches."""

from isa.encoding.row import Row

# fmt: off
ROWS = (
    Row("fence.i", "", "------------ ----- 001 ----- 0001111"),
)
# fmt: on
