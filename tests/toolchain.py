"""The cross tools and the reference emulator, for the tests that compare with them."""

import os
import shutil
import subprocess

import pytest

GCC, QEMU = "riscv64-linux-gnu-gcc", "qemu-riscv64"
GXX, GFORTRAN = "riscv64-linux-gnu-g++", "riscv64-linux-gnu-gfortran"


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"{' and '.join(missing)} must be installed")


needs_gcc, needs_qemu, needs_gxx, needs_gfortran = map(needs, (GCC, QEMU, GXX, GFORTRAN))
wants_zig = pytest.mark.skipif(
    not os.environ.get("ASC_TEST_ZIG"), reason="zig's first build takes minutes; set ASC_TEST_ZIG=1"
)


def build_with_gcc(source, executable, *flags):
    subprocess.run([GCC, "-static", source, *flags, "-o", executable], check=True)
    return executable


def run_in_qemu(executable, args=(), stdin=b""):
    """The exit code as a shell gives it, stdout and stderr."""
    done = subprocess.run([QEMU, executable, *args], input=stdin, capture_output=True, check=False)
    return (done.returncode if done.returncode >= 0 else 128 - done.returncode), done.stdout, done.stderr
