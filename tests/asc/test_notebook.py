import copy
import re
import subprocess
import sys
from pathlib import Path

import pytest
from bitarray.util import ba2int

import asc
from tests.toolchain import needs_gcc

COUNTDOWN = """
        .data
total:  .dword  5
        .text
_start: li      s0, 100
        la      s1, total
loop:   ld      t0, 0(s1)
        xor     t0, t0, s0
        sb      t0, 0(s1)
        addi    s0, s0, -1
        bnez    s0, loop
        li      a0, 7
        li      a7, 93
        ecall
"""

ECHO = """#include <fcntl.h>
#include <unistd.h>
int main(int argc, char **argv) {
    char pair[2];
    int file = open(argv[1], O_RDONLY);
    for (int i = 0; i < 1000 && read(file, pair, 1) > 0; i++)
        write(1, pair, 1 + read(0, pair + 1, 1));
}
"""


@pytest.fixture
def vm():
    with asc.VM(asc.assemble(COUNTDOWN)) as vm:
        yield vm


def test_the_tutorial_runs(capsys):
    page = Path(__file__).parents[2] / "docs" / "python.md"
    cells = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    exec(compile("\n".join(cells), page, "exec"), {})
    assert "green_up" in capsys.readouterr().out


def test_importing_the_package_loads_no_heavy_library():
    code = "import asc, sys; print({'numpy', 'matplotlib', 'tqdm', 'bitarray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"set()\n"


def test_every_exported_name_exists():
    assert all(getattr(asc, name) for name in dir(asc))
    assert not hasattr(asc, "nonsense")


def test_explain_and_report_need_no_import_of_their_own():
    code = "import asc; r = asc.run('hello.s', record=True); asc.explain.explain, asc.report.page.render(r)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_single_steps_and_one_long_step_end_alike():
    single, long = asc.VM("hello.s"), asc.VM("hello.s").step(10**9)
    while single.exit_code is None:
        count = single.instructions
        assert single.step().instructions == count + 1
    assert (single.instructions, single.bits()) == (long.instructions, long.bits())
    assert (single.exit_code, single.stdout, long.stdout) == (0, b"Hello, world!\n", b"Hello, world!\n")


def test_a_long_step_is_exact():
    assert asc.VM("collatz.s").step(50_000_001).instructions == 50_000_001


def test_the_bits_begin_with_the_registers(vm):
    assert ba2int(vm.step().bits()[8 * 64 : 9 * 64]) == vm.registers["s0"] == 100


def test_stepping_goes_on_after_recording(vm):
    vm.record_entry("loop", 3)
    count = vm.instructions
    assert vm.step(50).instructions == count + 50
    assert vm.registers["s0"] == 87


def test_an_entry_has_byte_exact_masks(vm):
    entry = vm.record_entry("loop")
    reads, writes = (
        {vm.name(p): m.count() for p, m in masks.items()} for masks in (entry.read_mask, entry.write_mask)
    )
    assert (entry.start, entry.end, entry.length) == (vm.pc, vm.pc, 5)
    assert (reads["total"], writes["total"], writes["t0"]) == (64, 8, 64)
    assert "t0" not in reads
    assert vm.read("total", 1) == bytes([5 ^ 100])


def test_recording_stops_at_the_end_of_the_program(vm):
    trajectory = vm.record_states("loop", 1000, stride=10, places=[8])
    assert trajectory.states[:, 0].tolist() == list(range(100, 0, -10))
    assert (vm.exit_code, vm.run_to("loop"), vm.record_entry("loop")) == (7, False, None)


def test_live_words_are_found_in_memory_too(vm):
    assert vm.record_states("loop", 3).names == ("s0", "total")


def test_registers_and_memory_can_be_written(vm):
    vm.run_to("loop")
    before = vm.registers
    vm.registers["s0"] = 1
    vm.registers.update(t6=-1, fa0=1.0)
    vm.write("total", b"\x40")
    assert (before["s0"], vm.registers["t6"], vm.registers["fa0"]) == (100, 2**64 - 1, 0x3FF << 52)
    vm.step(5)
    assert vm.read("total", 1) == b"\x41"
    vm.pc = "_start"
    assert vm.step().registers["s0"] == 100


@needs_gcc
def test_a_copy_goes_on_by_itself_from_a_source_line(tmp_path):
    (tmp_path / "letters").write_text("abcdef")
    (source := tmp_path / "echo.c").write_text(ECHO)
    vm = asc.VM(source, [tmp_path / "letters"], stdin=b"123456")
    assert vm.run_to("echo.c:7") and vm.stdout == b""
    assert vm.run_to("echo.c:6", crossings=2) and vm.stdout in (b"a1b2", b"a1b2c3")
    twin, so_far = copy.deepcopy(vm), vm.stdout
    assert (twin.bits(), twin.instructions, twin.stdout) == (vm.bits(), vm.instructions, so_far)
    twin.step(10**6)
    assert (vm.stdout, twin.stdout) == (so_far, b"a1b2c3d4e5f6")
    vm.step(10**6)
    assert (vm.bits(), vm.instructions, vm.stdout) == (twin.bits(), twin.instructions, twin.stdout)
    assert (vm.copy().exit_code, vm.run_to("echo.c:7")) == (0, False)


def test_a_line_of_assembly_is_a_place_too():
    vm = asc.VM("collatz.s")
    where = vm.image.locate(asc.VM("collatz.s").step(1000).pc)
    assert vm.run_to(f"collatz.s:{where.line}")
    assert vm.image.locate(vm.pc) == where


def test_a_fault_is_reported():
    vm = asc.VM(asc.assemble("_start: ld a0, 0(zero)")).step(5)
    assert vm.exit_code == 139
    assert "load from 0x0" in vm.fault


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda vm: vm.run_to("lop"), "no label named 'lop'"),
        (lambda vm: vm.run_to("a.c:3"), "no code for a.c:3"),
        (lambda vm: vm.write("loop", b"a"), "not in writable memory"),
        (lambda vm: vm.registers.update(zero=1), "zero is always 0"),
        (lambda vm: vm.registers.update(a0=1 << 64), "an integer of 64 bits"),
        (lambda vm: vm.registers.update(a0=0.5), "an integer of 64 bits"),
        (lambda vm: vm.registers.update(pc=3), "no instruction can lie at 0x3"),
        (lambda vm: vm.step(-1), "count must be at least 0"),
        (lambda vm: vm.record_states("loop", 5, stride=0), "stride must be at least 1"),
    ],
)
def test_bad_input_names_its_cause(vm, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(vm)
