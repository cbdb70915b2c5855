"""A cost that cannot be measured here, as with a single core, keeps its default."""

import json

import cluster
from asc.calibration import memory, messages, startup
from asc.options import usable_cores

cores = usable_cores()
costs = memory.measure_caches() if cores > 1 else {}  # first, since it forks
costs |= memory.measure_bandwidth(cores)
if cores > 1 and cluster.most_local_workers():
    costs |= messages.measure() | startup.measure()
print(json.dumps({name: type(value)(float(f"{value:.3g}")) for name, value in costs.items()}))
