"""The cross tools and the reference emulator, for the tests that compare with them."""

import shutil
import subprocess

import pytest

GCC, QEMU = "riscv64-linux-gnu-gcc", "qemu-riscv64"

needs_gcc = pytest.mark.skipif(not shutil.which(GCC), reason=f"{GCC} is not installed")
needs_qemu = pytest.mark.skipif(not shutil.which(QEMU), reason=f"{QEMU} is not installed")


def build_with_gcc(source, executable, *flags):
    subprocess.run([GCC, "-static", source, *flags, "-o", executable], check=True)
    return executable


def run_in_qemu(executable, args=(), stdin=b""):
    """The exit code as a shell gives it, stdout and stderr."""
    done = subprocess.run([QEMU, executable, *args], input=stdin, capture_output=True, check=False)
    return (done.returncode if done.returncode >= 0 else 128 - done.returncode), done.stdout, done.stderr
