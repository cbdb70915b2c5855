"""Zicntr: the counters. Each row covers the four Zicsr instructions that read one without writing it."""

from isa.encoding.row import Row

# fmt: off
ROWS = (
    Row("rdcycle",   "rd", "110000000000 00000 - 1 - rd 1110011"),
    Row("rdtime",    "rd", "110000000001 00000 - 1 - rd 1110011"),
    Row("rdinstret", "rd", "110000000010 00000 - 1 - rd 1110011"),
)
# fmt: on
