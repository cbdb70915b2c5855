"""Programs for RARS and Ripes. RARS itself printed the expected floats and random numbers."""

import itertools
import operator

import pytest

import asc
from asc.linux.abi import as_int
from asc.vm.layout import Stop
from isa.assembler import assemble
from isa.image import ProgramError, Simulator

MACROS = """
.macro ask(%number)
    li a7, %number
    ecall
.end_macro
.macro show(%number)
    ask(%number)
    li a0, ' '
    ask 11
.end_macro
"""


def run(source, stdin=b"", args=(), macros=MACROS, **options):
    options = options or {"sequential": True}
    return asc.run(assemble(macros + source), args, stdin=stdin, capture=True, **options)


def printed(source, stdin=b"", **options):
    result = run(source, stdin, **options)
    assert (result.exit_code, result.fault) == (0, None)
    return result.stdout.decode().strip()


@pytest.mark.parametrize(
    ("source", "simulator"),
    [
        ("li a7, 1; ecall", Simulator(False, 32, True)),
        (".equ PRINT, 4; addi x17, zero, PRINT; ecall", Simulator(True, 32, True)),
        ("li a7, 10; ecall; ld a0, 0(sp)", Simulator(False, 64, True)),
        ("li a0, 0x100000000; li a7, 10; ecall", Simulator(False, 64, True)),
        ("slli a0, a0, 32; li a7, 10; ecall", Simulator(False, 64, True)),
        ("li a7, 34; ecall", Simulator(False, 32, True)),
        ("main: sw ra, 0(sp); li a7, 93; ecall", Simulator(False, 32, True)),
        ("li a7 93; ecall  # Tested in Ripes", Simulator(True, 32, True)),
        ("li a7, 5; ecall  # Not for Ripes", Simulator(False, 32, False)),
        ("lw a0 4 sp; li a7 10; ecall", Simulator(True, 32, True)),
        ("li a0, -100; li a7, 34; ecall", None),  # mkdirat
        ("_start: li a7, 64; ecall; li a7, 93; ecall", None),
        ("main: li a7, 4; add a0, a0, a7; li a7, 93; ecall", None),  # compilers use a7 for anything
        ("f: li a7, 4; ret; main: mv a7, a0; ecall", None),
        ("li a0, 1; li a7, 64; ecall; li a0, 1; ecall", None),  # not Venus
    ],
)
def test_a_program_is_known_by_its_calls(source, simulator):
    assert assemble(source).simulator == simulator


def divide(left, right):
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


OPERATIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "sll": lambda a, b: a << b % 32,
    "srl": lambda a, b: a % 2**32 >> b % 32,
    "sra": lambda a, b: a >> b % 32,
    "sltu": lambda a, b: a % 2**32 < b % 2**32,
    "mulh": lambda a, b: a * b >> 32,
    "mulhu": lambda a, b: (a % 2**32) * (b % 2**32) >> 32,
    "mulhsu": lambda a, b: a * (b % 2**32) >> 32,
    "div": lambda a, b: divide(a, b) if b else -1,
    "divu": lambda a, b: (a % 2**32) // (b % 2**32) if b else -1,
    "rem": lambda a, b: a - b * divide(a, b) if b else a,
    "remu": lambda a, b: (a % 2**32) % (b % 2**32) if b else a,
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_arithmetic_has_32_bits_whichever_registers_coincide(name):
    lines, values = [], (0, 33, -1, -(2**31), 2**31 - 1, -123456789)
    for a, b, target, right in itertools.product(values, values, ("t0", "t1", "t2"), ("t0", "t1")):
        registers = {"t0": a, "t1": b}
        lines.append(f"li t0, {a % 2**32:#x}; li t1, {b}; {name} {target}, t0, {right}")
        registers[target] = as_int(OPERATIONS[name](a, registers[right]))
        lines += [f"li t3, {value}; bne {register}, t3, wrong" for register, value in registers.items()]
    assert printed("\n".join(lines) + "\nli a0, 1; wrong: show 1") == "1"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("li a0, -2; show 34; li a0, 5; show 35; li a0, -1; show 36", f"0xfffffffe {5:032b} 4294967295"),
        ("li a0, 0x7fffffff; addi a0 a0 1; sltz a0 a0; show 1", "1"),
        ("li t0, BIG; .set BIG, 0x80000000; sltz a0, t0; show 1", "1"),
        ("li, a0, 511; andi a0, a0, 0xffffff00; show 1", "256"),
        (".eqv N 3\n.eqv SUM a0\n.eqv CLEAR li SUM, N\nCLEAR; b on; li SUM, 0; on: show 1", "3"),
        (".data; .byte 1; x: .globl x; .word 7; .text; lw a0, x; show 1; la a0, x; show 34", "7 0x10010004"),
        (".data; .byte 1; .align 0; x: .word 7; .text; la a0, x; show 34", "0x10010001"),
        (
            ".data; x: .half 1 -2\n 3, 4:2,\n 5\n.text; la t0 x; lh a0 10 (t0); show 1; lh a0 2(t0); show 1",
            "5 -2",
        ),
        (
            '.data 0x10010100; s: .asciiz "caf\\u00e9, #1"; .text; la a0, s; show 4; la a0 s; show 34',
            "café, #1 0x10010100",
        ),
        (".macro down(%r); top: addi %r %r -1; bgtz %r top; .end_macro; down(t0); down(a0); show 1", "-1"),
        (
            '.macro say(%s); .data; s: .string %s; .text; la a0 s; show 4; .end_macro; say("a, b"); say "c"',
            "a, b c",
        ),
        (".macro show; show 1; .end_macro; li a0, 4; show", "4"),
        (".macro twice r; add \\r, \\r, \\r; .endm; li a0, 4; twice a0; show 1", "8"),
        ("f: li a0, 2; ret; main: jal f; show 1", "2"),
        ("li s0, 6; main: mv a0, s0; show 1", "6"),
        ("li a0, 5; ask 9; li a0, 100000000; ask 9; sw sp, (a0); show 34", "0x10040008"),
        ("sw sp, (gp); lw a0, 0x10008000; show 34", "0x7fffeffc"),
        ("li a1, 42; ask 40; ask 41; show 1; li a0, 0; li a1, 1000; ask 42; show 1", "-1170105035 763"),
        ("li a1, 42; ask 40; ask 44; show 3; li a0, 0; ask 43; show 2", "0.7275636800328681 0.6832234"),
    ],
)
def test_what_rars_prints(source, expected):
    assert printed(source) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("li a0 255; li a7 34; ecall; .zero 0", "0x00ff"),
        ("li a0 5; li a7 35; ecall # Ripes", f"0b{5:032b}"),
        ("li t0, 0x100; sw t0, 0(t0); lw a0, 0(t0); li a7, 1; ecall", "256"),
        ("li a0 0x40490fdb; li a7 2; ecall", "3.14159"),
        (".data; .zero 4; x: .word 9; .text; la t0 x; lw a0 0 t0; addi a0 a0 0xfff; li a7 1; ecall", "8"),
        ("j 8; x: .zero 4; la t0 x; sw t0 0 t0; sw t0 256 zero; li a0 3; li a7 1; ecall", "3"),
    ],
)
def test_what_ripes_prints(source, expected):
    assert printed(source, macros="") == expected


def test_floats_are_read_and_printed_as_java_does():
    numbers = b"0.1\n1e7\n100\n-0.0001\n1e50\nNaN\n"
    assert printed("ask 6; show 2\n" * 6, numbers) == "0.1 1.0E7 100.0 -1.0E-4 Infinity NaN"
    assert printed("ask 7; show 3\n" * 6, numbers) == "0.1 1.0E7 100.0 -1.0E-4 1.0E50 NaN"


def test_kinds_of_input_share_one_stream():
    line = "mv a0, gp; li a1, {}; ask 8; show 4\n".format
    source = f"ask 5; show 1; ask 12; show 11; {line(80)} {line(3)} ask 12; show 1; ask 12; show 1"
    assert printed(source, b" -7 \r\ny\nname\r\nlong\nz") == "-7 y name\n lo 122 -1"


@pytest.mark.parametrize(
    ("source", "stdin", "message"),
    [
        ("ask 5", b"3 4\n", "alone on its line, but was given '3 4'"),
        ("ask 5", b"4294967296\n", "32-bit"),
        ("ask 7", b"", "the input has ended"),
        ("ask 4", b"", "bad address 0x0"),
        ("ask 99", b"", "call 99"),
        ("li a0, 0x7fffffff; ask 9", b"", "are left"),
        ("ask 42", b"", "must be positive"),
    ],
)
def test_a_call_that_cannot_be_served_ends_the_program_with_the_cause(source, stdin, message):
    result = run(source, stdin)
    assert result.exit_code == 1
    assert message in result.fault


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("li a7, 33; ecall", "sound"),
        ("li a7, 51; ecall", "dialog"),
        ("li t0, 0xffff0000; lw t1, 4(t0); li a7, 10; ecall", "keyboard, screen or timer at 0xffff0004"),
        ("# Open the Bitmap Display first\nsw t0, (gp); li a7, 10; ecall", "no screen"),
        ("addi a0 x0 1; addi a1 x0 42; ecall", "Venus"),
    ],
)
def test_what_needs_more_than_a_console_says_so(source, message):
    with pytest.raises(ProgramError, match=message):
        run(source, macros="")


def test_arguments_and_files(tmp_path):
    write = "lw a0, (s0); li a1, {}; ask 1024; mv s1, a0; lw a1, 4(s0); li a2, 2; ask 64; mv a0, s1; ask 57\n"
    source = f"""mv s0, a1; show 1; {write.format(1)} {write.format(9)}
        lw a0, (s0); li a1, 0; ask 1024; mv a1, gp; li a2, 9; ask 63; show 1; mv a0, gp; show 4
        mv a0, gp; li a1, 7; ask 1024; show 1"""
    assert printed(source, args=[tmp_path / "file", "xy"]) == "2 4 xyxy -1"


def test_files_share_only_their_global_labels(tmp_path):
    (tmp_path / "main.asm").write_text(
        "main: jal twice\nj done\ndone: li a7, 1\necall\nli a7, 10\necall\n.data"
    )
    (tmp_path / "library.asm").write_text(".globl twice\ntwice: li a0, 21\nj done\ndone: add a0 a0 a0\nret")
    files = [tmp_path / "main.asm", tmp_path / "library.asm"]
    assert asc.run(files, sequential=True, capture=True).stdout == b"42"


def test_a_call_tells_its_stream_beforehand():
    streams = []

    def note(guest, stop):
        if stop is Stop.SYSTEM_CALL:
            streams.append(guest.process.stream_of_call())

    run("ask 12; ask 1; li a0, 2; ask 64; ask 10", sequential=True, on_pause=note)
    assert streams == [0, 1, 2, None]
