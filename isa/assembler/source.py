"""From the text of a file to statements, operands and strings."""

import os
import re
from typing import NamedTuple

from isa.assembler import limits
from isa.assembler.errors import FatalError, Origin, StatementError, quote

NAME = r"(?![0-9])[^\s!-#%-\-/:-@\[-^`{-\x7f]+"  # Letters, digits, _ . $ and anything beyond ASCII.
STRING = r'"(?:[^"\\\n]|\\.)*+"'
LOOSE_STRING = STRING + "?"  # Perhaps never closed, so that a search need not try each later quote.
LABEL = ":"  # The name of a statement that defines a label.

_SEPARATOR = "\r"  # Stands for a semicolon between statements, once all line ends are "\n".
_ESCAPE = r"\\(?:[0-7]{1,3}|[xX][0-9a-fA-F]+|.)"
_LEXEME = re.compile(
    rf"""{LOOSE_STRING}|'(?:{_ESCAPE}|.)'?|\#.*|//.*|/\*(?s:.*?)(?:\*/|\Z)|;""",
)
_LINE_MARKER = re.compile(r'# (\d{1,9}) "([^"]*)"[ \d]*$')
_DEFINITION = re.compile(r'\s*([^\s:=,"]+)\s*(:|==?)')
_OPERAND = re.compile(rf",((?:{LOOSE_STRING}|[^,])*+)")
_CONTROL_ESCAPES = {b"a": 7, b"b": 8, b"t": 9, b"n": 10, b"v": 11, b"f": 12, b"r": 13}

# Makes a named tuple in half the time of its own constructor, for those that every line needs.
new_tuple = tuple.__new__


class Statement(NamedTuple):
    origin: Origin
    text: str
    name: str  # The mnemonic or directive, in lower case.
    arguments: str


def find_file(operand: str, origin: Origin) -> str:
    """The path that a directive names: beside its source if it is there, else from the working directory."""
    name = parse_text(operand)
    beside = os.path.join(os.path.dirname(origin.file), name)
    return beside if os.path.exists(beside) else name


def read_bytes(path: str, limit: int) -> bytes:
    try:
        with open(path, "rb") as file:
            content = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise StatementError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if len(content) > limit:
        raise FatalError(f"{path} is larger than the limit of {limit // limits.MIB} MiB")
    return content


def read_source(path: str) -> str:
    return read_bytes(path, limits.SOURCE_BYTES).decode(errors="surrogateescape")


def scan(source: str, file: str) -> list[Statement]:
    """The statements of a file, without comments, and with character literals as numbers."""
    if len(source) > limits.SOURCE_BYTES:
        raise FatalError(f"{file} is larger than the limit of {limits.SOURCE_BYTES // limits.MIB} MiB")
    source = source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    source = _LEXEME.sub(_simplify, source)
    if "\0" in source:  # Only now, because clang writes them in comments.
        raise FatalError(f"{file} is not assembly text: it has zero bytes. If it is UTF-16, save it as UTF-8")
    statements: list[Statement] = []
    shown_file, shift = file, 0
    for number, line in enumerate(source.split("\n"), 1):
        if line.startswith("#") and (marker := _LINE_MARKER.match(line)):
            shown_file, shift = (marker[2], int(marker[1]) - number - 1) if marker[2] else (file, 0)
        elif line:
            origin = new_tuple(Origin, (shown_file, number + shift, None))
            for text in line.split(_SEPARATOR):
                add_statements(statements, text, origin)
    return statements


def _simplify(match: re.Match[str]) -> str:
    lexeme = match[0]
    match lexeme[0]:
        case '"':
            return lexeme
        case "'":
            return _character_code(lexeme)
        case ";":
            return _SEPARATOR
        case "#":  # The C preprocessor's line markers stay, so that errors name the line that the user wrote.
            starts_line = match.start() == 0 or match.string[match.start() - 1] == "\n"
            return lexeme if starts_line and _LINE_MARKER.match(lexeme) else ""
    if lexeme.startswith("/*") and not lexeme.endswith("*/", 2):
        return f'{_SEPARATOR}.error "this /* comment is never closed"'
    return " " + "\n" * lexeme.count("\n")


def _character_code(literal: str) -> str:
    character = literal[1:] if literal in ("''", r"'\'") else literal[1:].removesuffix("'")
    return str(_unescape(character.encode())[0]) if character.isascii() else literal


def add_statements(statements: list[Statement], text: str, origin: Origin) -> None:
    """Append each label, and what follows the labels, as a statement of its own."""
    start = 0
    while (":" in text or "=" in text) and (definition := _DEFINITION.match(text, start)):
        if definition[2] != ":":
            operands = f"{definition[1]},{text[definition.end() :]}"
            statements.append(Statement(origin, text[start:], ".set", operands))
            return
        statements.append(new_tuple(Statement, (origin, definition[0], LABEL, definition[1])))
        start = definition.end()
    if text := text[start:].strip():
        words = text.split(None, 1)
        statements.append(
            new_tuple(Statement, (origin, text, words[0].lower(), words[1] if words[1:] else ""))
        )


def split_operands(arguments: str) -> list[str]:
    if not arguments:
        return []
    operands = _OPERAND.findall("," + arguments) if '"' in arguments else arguments.split(",")
    return list(map(str.strip, operands))


def unpack_operands(arguments: str, required: int, optional: int = 0) -> list[str]:
    """Exactly `required + optional` operands, of which those left out are empty."""
    operands, most = split_operands(arguments), required + optional
    if not required <= len(operands) <= most:
        expected = f"{required} to {most}" if optional else required
        raise StatementError(f"expected {expected} comma-separated operand(s), not {len(operands)}")
    return operands + [""] * (most - len(operands))


def parse_string(operand: str) -> bytes:
    """The bytes of one quoted string, or of several side by side."""
    if not re.fullmatch(rf"(?:{STRING}\s*)+", operand):
        raise StatementError(f'expected a string between straight double quotes ("), not {quote(operand)}')
    try:
        parts = [part[1:-1].encode(errors="surrogateescape") for part in re.findall(STRING, operand)]
    except UnicodeEncodeError:
        raise StatementError("the string is not valid Unicode") from None
    return b"".join(map(_unescape, parts))


def parse_text(operand: str) -> str:
    return parse_string(operand).decode(errors="surrogateescape")


def _unescape(text: bytes) -> bytes:
    return re.sub(_ESCAPE.encode(), _escaped_byte, text)


def _escaped_byte(match: re.Match[bytes]) -> bytes:
    escape = match[0][1:]
    if escape[0] in b"01234567":
        return bytes([int(escape, 8) & 0xFF])
    if len(escape) > 1:
        return bytes([int(escape[1:], 16) & 0xFF])
    return bytes([_CONTROL_ESCAPES.get(escape, escape[0])])
