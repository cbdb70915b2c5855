"""Limits far above real use. They turn a runaway macro or a mistyped size into a quick refusal."""

MIB = 2**20

SOURCE_BYTES = 64 * MIB  # Of one file.
EXPANDED_STATEMENTS = 1_000_000  # Added by macros, repetitions and includes: a few seconds' work.
EXPANDED_BYTES = 16 * MIB  # The text of those statements.
NESTING_DEPTH = 256  # Open macros, repetitions, conditionals and includes, together.
DATA_BYTES = 256 * MIB  # Of code and initialised data, which are held in memory.
BSS_BYTES = 2**40  # Of zeroed data, which costs nothing until it is touched.
ALIGNMENT_BYTES = 16 * MIB  # Above the size of a huge page.
ERRORS = 1000  # A file with more is not assembly.
