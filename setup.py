"""Has numba compile the kernels while the package is built, so that no user's run waits for that."""

import os
import runpy
import shutil
import subprocess
import sys

_CHECKS = runpy.run_path(os.path.join(os.path.dirname(__file__), "asc", "host", "installation.py"))
if refusal := _CHECKS["unsupported_host"]():
    sys.exit(refusal)

from setuptools import setup  # noqa: E402
from setuptools.command.build_py import build_py  # noqa: E402

COMPILE = "from asc.kernels.__main__ import cached_kernels; cached_kernels()"


class BuildWithKernels(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:  # there the first edit would outdate them
            folder = os.path.abspath(os.path.join(self.build_lib, "asc", "kernels", "built"))
            shutil.rmtree(folder, ignore_errors=True)
            environment = os.environ | {"ASC_CACHE_DIR": folder}
            subprocess.run(
                [sys.executable, "-B", "-c", COMPILE], cwd=self.build_lib, env=environment, check=True
            )


# The kernels are x86-64 code, but they link with neither Python nor a particular C library.
setup(cmdclass={"build_py": BuildWithKernels}, options={"bdist_wheel": {"plat_name": "manylinux2014_x86_64"}})
