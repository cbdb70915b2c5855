"""Energy, from a run's time, CPU time and bytes. It is a model: nothing here reads a meter."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class PowerModel:
    """The defaults are round figures for a server."""

    busy_watts: float = 5.0  # a core that computes
    idle_watts: float = 0.5  # a core of the run that sleeps
    host_watts: float = 40.0  # memory, fans and the rest, for each host
    cores_per_host: int = 64
    joules_per_byte: float = 1e-9

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value < math.inf:
                raise ValueError(f"{name} must be finite and not negative, not {value}")
        if not (self.busy_watts and self.cores_per_host):
            raise ValueError("busy_watts and cores_per_host must be positive")

    def __str__(self) -> str:
        return (
            f"{self.busy_watts:g} W a busy core, {self.idle_watts:g} W an idle one, "
            f"{self.host_watts:g} W a host of up to {self.cores_per_host} cores, "
            f"{self.joules_per_byte * 1e9:g} nJ a byte moved"
        )

    def joules(self, cores: int, seconds: float, cpu_seconds: float, bytes_moved: int) -> float:
        return (
            self.busy_watts * cpu_seconds
            + self.idle_watts * max(0.0, cores * seconds - cpu_seconds)
            + self.host_watts * math.ceil(cores / self.cores_per_host) * seconds
            + self.joules_per_byte * bytes_moved
        )
