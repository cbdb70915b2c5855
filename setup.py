"""Has numba compile the kernels while the package is built, so that no user's run waits for that."""

import os
import shutil
import subprocess
import sys

from setuptools import setup
from setuptools.command.build_py import build_py

COMPILE = "from asc.cache.kernels.__main__ import cached_kernels; cached_kernels()"


class BuildWithKernels(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:  # there the first edit would outdate them
            folder = os.path.abspath(os.path.join(self.build_lib, "asc", "cache", "built"))
            shutil.rmtree(folder, ignore_errors=True)
            environment = os.environ | {"ASC_CACHE_DIR": folder}
            subprocess.run(
                [sys.executable, "-B", "-c", COMPILE], cwd=self.build_lib, env=environment, check=True
            )


setup(cmdclass={"build_py": BuildWithKernels})
