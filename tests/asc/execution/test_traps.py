"""Instructions that the machine leaves to the kernel: counters, and those of other extensions."""

import struct

import pytest

import asc

# Each round calls a function that ignores its argument, so that only the counter tells the rounds apart.
ROUNDS, SPINS = 400, 3000
SUMS_A_COUNTER = f"""
    _start: li s0, {ROUNDS}; li s1, 0
    round:  jal sample
            add s1, s1, a0; addi s0, s0, -1; bnez s0, round
            sd s1, 0(sp); li a0, 1; mv a1, sp; li a2, 8; li a7, 64; ecall
            li a0, 0; li a7, 93; ecall
    sample: li t0, 1500; add t0, t0, t0
    spin:   addi t0, t0, -1; bnez t0, spin
            READ
            ret
"""
PERIOD = 2 * SPINS + 8
TOTAL = sum(2 * SPINS + 5 + PERIOD * turn for turn in range(ROUNDS))


def run(read, **options):
    result = asc.run(asc.assemble(SUMS_A_COUNTER.replace("READ", read)), capture=True, **options)
    assert result.exit_code == 0
    return struct.unpack("<Q", result.stdout)[0]


@pytest.mark.parametrize("read", ["rdinstret a0", "csrrci a0, instret, 0", "csrr a0, instret"])
def test_the_count_of_instructions_is_exact(read):
    assert run(read, sequential=True) == TOTAL


@pytest.mark.parametrize("read", ["rdtime a0", "rdcycle a0"])
def test_repeatable_clocks_count_instructions(read):
    assert run(read, sequential=True, repeatable=True) == TOTAL


def test_nothing_skips_the_read_of_a_counter(loaded_kernels):
    assert run("rdinstret a0", cores=4, simulate=True, verify=True) == TOTAL


@pytest.mark.parametrize("counter", ["time", "cycle"])
def test_real_clocks_advance(counter):
    source = f"rd{counter} s0; 1: rd{counter} s1; beq s0, s1, 1b; sltu a0, s0, s1; ret"
    assert asc.run(asc.assemble(source), sequential=True, instruction_limit=10**6).exit_code == 1


def test_a_counter_cannot_be_written():
    assert asc.run(asc.assemble("csrrs a0, time, a1"), sequential=True).exit_code == 132


def test_an_unsupported_instruction_is_named_with_its_extension():
    result = asc.run(asc.assemble("nop; .word 0x022180d7"), sequential=True)
    assert result.exit_code == 132 and "the vector extension" in result.fault


def test_a_counter_fits_a_32_bit_register():
    compares = "rdtime t0\naddi t1, t0, 0\nxor a0, t0, t1\nsnez a0, a0\n"
    source = f"{compares}li a7, 1\necall\nli a7, 10\necall\n"
    assert asc.run(asc.assemble(source), sequential=True, capture=True).stdout.strip() == b"0"
