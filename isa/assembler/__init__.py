"""An assembler and linker for RV64GC in GNU syntax."""

from isa.assembler.driver import assemble, assemble_file
from isa.assembler.errors import AssemblyError, UndefinedSymbols

__all__ = ["AssemblyError", "UndefinedSymbols", "assemble", "assemble_file"]
