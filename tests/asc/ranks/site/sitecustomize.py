"""Python runs this first in every process of a test's run. Variables say what to imitate or to watch."""

import os
import sys

if cores := os.environ.get("IMITATED_CORES"):
    os.sched_getaffinity = lambda pid: set(range(int(cores)))

if cpu := os.environ.get("IMITATED_CPU"):
    from llvmlite import binding

    binding.get_host_cpu_name, binding.get_host_cpu_features = lambda: cpu, binding.FeatureMap

if log := os.environ.get("PICKLE_LOG"):
    import pickle

    def logged(function):
        def call(*arguments, **options):
            with open(log, "a") as file:
                print(function.__name__, *sys.argv, file=file)
            return function(*arguments, **options)

        return call

    for name in ("dump", "dumps", "load", "loads"):
        setattr(pickle, name, logged(getattr(pickle, name)))
