"""How instructions are encoded. One set of tables drives the decoder, assembler and disassembler."""

from isa.encoding.codec import BASE_ROWS, COMPRESSED_ROWS, ROWS, decode, encode
from isa.encoding.row import Field, Instruction, Row

__all__ = ["BASE_ROWS", "COMPRESSED_ROWS", "ROWS", "Field", "Instruction", "Row", "decode", "encode"]
