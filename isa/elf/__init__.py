"""Static RV64 Linux executables."""

from isa.elf.loader import MAGIC, architecture_of, load_elf, parse_elf

__all__ = ["MAGIC", "architecture_of", "load_elf", "parse_elf"]
