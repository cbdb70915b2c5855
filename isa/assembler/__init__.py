"""An assembler and linker for RV64 in GNU syntax, and for the programs of RARS and Ripes."""

from isa.assembler.driver import assemble, assemble_file, assemble_for_simulator
from isa.assembler.errors import AssemblyError, UndefinedSymbols

__all__ = ["AssemblyError", "UndefinedSymbols", "assemble", "assemble_file", "assemble_for_simulator"]
