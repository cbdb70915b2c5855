import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isa.assembler import AssemblyError, UndefinedSymbols, assemble, assemble_file
from isa.assembler.data import DATA_DIRECTIVES
from isa.assembler.directives import DIRECTIVES
from isa.assembler.pseudo import PSEUDO_INSTRUCTIONS
from isa.encoding import ROWS

SOURCES = Path(__file__).parent / "sources"


def errors(source):
    with pytest.raises(AssemblyError) as caught:
        assemble(source, "bad.s")
    assert not isinstance(caught.value, UndefinedSymbols)
    return str(caught.value)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("addi a0, a0, 2048", "addi takes -2048 to 2047; load it into a register with li and use add"),
        ("addi a0, a0, N; N = 5000", "5000 is out of range"),
        ("sd a0, -2049(sp)", "-2048 to 2047; load the offset with li"),
        ("slliw a0, a0, 32", "0 to 31; shift by less"),
        ("lui a0, -1", "0 to 0xfffff"),
        ("c.lw a0, 2(a1)", "0 to 124 in steps of 4; use lw"),
        ("c.and a0, t0", "only registers 8 to 15"),
        ("c.lwsp a0, 0(a1)", "works on sp"),
        ("c.lui sp, 1", "c.lui cannot use sp"),
        ("j 1f; .zero 1 << 20; 1:", "use call or tail"),
        ("j 1f; .byte 0; 1:", ".balign 4"),
        ("la a0, 1f; .bss; .zero 1 << 32; 1:", "more than 2 GiB"),
        ("amoadd.w a0, a1, 4(a2)", "takes no offset"),
        ("fadd.d fa0, fa0, fa0, up", "not a rounding mode"),
        ("addi a0, a0, a1", "expected 'addi rd, rs1, imm'"),
        ("lw a0, a1", "not the register a1"),
        ("li a0, a1", "not the register a1"),
        ("addi a0, a0, %hi(x)", "cannot use '%hi'"),
        ("addi a0, a0, %pcrel_lo(.)", "label of an instruction that uses %pcrel_hi"),
        ("addii a0, a0, 1", "unknown instruction 'addii'; did you mean addi?"),
        ("mret", "privileged"),
        ("vadd.vv v1, v2, v3", "vector extension"),
        (".wrod 1", "unknown directive '.wrod'; did you mean .word?"),
        ("x: x:", "'x' is already defined"),
        ("j 1b", "no label 1: comes before"),
        ("j 1f", "no label 1: comes after"),
        ("j .L9", "undefined label"),
        (".byte 256", "-128 to 255"),
        (".word 1 / 0", "division by zero"),
        (".word (1", "incomplete"),
        (".word 09", "not a whole number"),
        (".dword 0x10000000000000000", "64 bits"),
        (".float 1e39", "too large"),
        ('.ascii "open', "double quotes"),
        ("/* open", "never closed"),
        (".zero -1", "negative"),
        (".balign 3", "power of two"),
        (".org 0", "backwards"),
        (".bss; .word 1", "only zeros"),
        (".data; main: ret", "put .text before it"),
        (".section .mine; x: .word 1; .text; la a0, x", "give it flags"),
        ("a = b; b = a; .word a", "defined by itself"),
        ("1: .zero 2f - 1b + 1; 2:", "depends on itself"),
        (".if later; .endif; later = 1", "known by this line"),
        (".if 1", ".if has no .endif"),
        (".endr", ".endr has no .rept"),
        (".macro m a; .endm; m 1, 2", "at most 1"),
        ('.include "absent.s"', "cannot read absent.s"),
        ('.attribute arch, "rv32i2p1"', "32-bit"),
        # Other syntax, in a Linux program
        ("_start: addi a0 a0 1", "RARS"),
        ("_start: li a0 1", "RARS"),
        ('li a7, 94; ecall; .asciiz "x"', "RARS"),
        ("li a7, 94; ecall; .macro m (%a); nop; .end_macro", "RARS"),
        ("li $t0, 1", "MIPS"),
        ("nop ; does nothing", "a comment starts with #"),
        ("\x1b[32mnop", "colour codes"),
        (".string \u201chi\u201d", "straight"),
        # Errors in a simulator's program
        (".macro m (%a); nop; .end_macro; m(1, 2)", "macro m takes 1 argument"),
        (".macro m; m; .end_macro; m", "limit of 256"),
        (".eqv N; li a7, 10; ecall", "NAME text"),
        (".macro m(%a); li a7, 10; ecall", "no .end_macro"),
        (".data; .word 0:1000000000; .text; li a7, 10; ecall", "limit of 256 MiB"),
        ("main: call f; li a7, 10; ecall", "more files"),
        ("li a0, 10; ecall", "Venus"),
        ("li a0 LED_MATRIX_0_BASE", "no screen"),
        # Limits
        (".rept 1 << 40; nop; .endr", "limit of 1,000,000"),
        (".macro m; m; .endm; m", "limit of 256"),
        (r".macro m a; m \a\a\a\a; .endm; m x", "limit"),
        (".zero 1 << 30", "limit of 256 MiB"),
        (".zero N; N = 1 << 30", "limit of 256 MiB"),
        (".bss; .zero 1 << 50", "limit of 1024 GiB"),
        (".word " + "(" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_an_error_names_its_line_and_cause(statement, cause):
    message = errors(f"nop\n{statement}\n")
    assert message.startswith("bad.s:2: ")
    assert cause in message


def test_errors_come_all_at_once_and_in_order():
    message = errors("j nowhere\n/* two\nlines */ bad\n.byte N\n.rept 3\nli a0\n.endr\nN = 300")
    assert re.findall(r"^bad\.s:(\d+): ", message, re.MULTILINE) == ["1", "3", "4", "6"]


def test_an_error_in_a_macro_names_its_use():
    assert re.fullmatch(
        r"bad.s:2: .* used at bad.s:4\)", errors(".macro m n\naddi a0, a0, \\n\n.endm\nm 9999")
    )


def test_errors_follow_the_preprocessors_line_markers():
    assert errors('# 1 "main.S"\nnop\n# 40 "main.S" 2\nbad').startswith("main.S:40: ")


def test_a_file_that_includes_itself(tmp_path):
    (tmp_path / "loop.s").write_text('.include "loop.s"')
    with pytest.raises(AssemblyError, match=r"loop\.s:1: .*nest deeper"):
        assemble_file(tmp_path / "loop.s")


def test_files_that_are_no_program(tmp_path):
    assert "no code to run" in errors("# Nothing.")
    assert "save it as UTF-8" in errors("nop".encode("utf-16").decode("latin-1"))
    assert errors("bad\n" * 5000).endswith("stopped after 1000 errors")
    with pytest.raises(AssemblyError, match="No such file"):
        assemble_file(tmp_path / "absent.s")


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("main: call puts@plt\nla a0, stdout\ncall puts\n.globl unused", ("puts", "stdout")),
        ('main: ret; .section .init_array, "aw"; .dword main', ("__libc_start_main",)),
    ],
)
def test_a_source_that_needs_only_a_library_says_so(source, names):
    with pytest.raises(UndefinedSymbols, match=":1: undefined symbol") as caught:
        assemble(source)
    assert caught.value.names == names


def assert_result_or_clear_error(source):
    try:
        image = assemble(source)
    except AssemblyError as error:
        assert all(line and line.isprintable() for line in str(error).split("\n"))
    else:
        assert all(len(segment.data) <= segment.size for segment in image.segments)
        assert str(image.locate(image.entry))


NAMES = [row.name for row in ROWS] + [syntax.split()[0] for syntax in PSEUDO_INSTRUCTIONS]
STEERING = [
    ".macro",
    ".endm",
    ".rept",
    ".irp",
    ".endr",
    ".if",
    ".else",
    ".endif",
    "li",
    "la",
    "m",
    "m:",
    "1:",
]
OPERANDS = [
    "a0",
    "sp",
    "fa0",
    "0",
    "1",
    "-1",
    "4096",
    "1<<62",
    "m",
    ".",
    "1f",
    "1b",
    "8(sp)",
    "(a0)",
    "m-.",
    "",
]
OPERANDS += [
    "%hi(m)",
    "%lo(m)(a0)",
    "%pcrel_lo(1b)",
    '"ax"',
    '"',
    "'",
    "\\m",
    "rtz",
    "main",
    ".bss",
    "(",
    "é",
]
statements = st.builds(
    lambda name, operands: f"{name} {', '.join(operands)}",
    st.sampled_from(NAMES) | st.sampled_from([*DIRECTIVES, *DATA_DIRECTIVES]) | st.sampled_from(STEERING),
    st.lists(st.sampled_from(OPERANDS), max_size=4),
)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


@seeded
@given(st.text() | st.lists(statements, max_size=12).map("\n".join))
def test_any_text_gets_a_result_or_a_clear_error(source):
    assert_result_or_clear_error(source)


SIMULATOR_NAMES = [
    ".eqv",
    ".macro m",
    ".end_macro",
    ".asciiz",
    ".extern",
    ".data",
    ".word",
    ".align",
    "m(",
    "b",
]
SIMULATOR_NAMES += ["mulhu", "lw", "sw", "addi", "csrw", "lui", "li,", "1", ".5"]
simulator_statements = st.builds(
    lambda name, operands, separator: f"{name} {separator.join(operands)}",
    st.sampled_from(SIMULATOR_NAMES) | st.sampled_from([*NAMES, *STEERING, *DIRECTIVES, *DATA_DIRECTIVES]),
    st.lists(st.sampled_from([*OPERANDS, "%a", ")", ":", "1:2", "0xfff", '"\\ud800"']), max_size=4),
    st.sampled_from([" ", ",", ""]),
)


@seeded
@given(st.lists(simulator_statements | st.text(), max_size=12).map("\n".join))
def test_any_text_for_a_simulator_gets_a_result_or_a_clear_error(source):
    assert_result_or_clear_error(f"li a7, 10; ecall\n{source}")


@seeded
@given(
    st.sampled_from(["syntax.s", "macros.s"]),
    st.lists(st.tuples(st.integers(0, 2500), st.integers(0, 8), st.sampled_from(OPERANDS)), max_size=4),
)
def test_a_mistyped_program_gets_a_result_or_a_clear_error(name, edits):
    source = re.sub(r"\.inc(lude|bin).*", "INCLUDED = 1", (SOURCES / name).read_text(encoding="utf-8"))
    for start, length, replacement in edits:
        source = source[:start] + replacement + source[start + length :]
    assert_result_or_clear_error(source)
