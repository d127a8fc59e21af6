"""What a race measured."""

import math
from dataclasses import dataclass

from workloads import Workload

OURS = "losskit"
OURS_FROM_C = "losskit from C"
EARLIER = "losskit at "  # and a commit
COPY = "copy"


@dataclass
class Timing:
    name: str  # `peer` or `peer: variant`
    ns: float | None = None  # per call in the fastest batch; None if it disagreed
    error: float = 0.0  # against the reference

    @property
    def peer(self) -> str:
        return self.name.partition(":")[0]

    @property
    def is_peer(self) -> bool:
        return not self.peer.startswith((OURS, COPY))


@dataclass
class Result:
    workload: Workload
    timings: list[Timing]

    def best(self) -> dict[str, Timing]:
        """Each contestant's fastest variant, fastest first."""
        best: dict[str, Timing] = {}
        for timing in sorted(self.timings, key=lambda timing: timing.ns or math.inf):
            best.setdefault(timing.peer, timing)
        return best

    def times(self) -> dict[str, float]:
        return {peer: timing.ns for peer, timing in self.best().items() if timing.ns}

    def fastest_peer(self) -> str | None:
        return next((peer for peer, timing in self.best().items() if timing.is_peer and timing.ns), None)

    def speedup(self, over: str | None = None) -> float | None:
        """A contestant's time over losskit's; by default, the fastest peer's."""
        times, other = self.times(), over or self.fastest_peer()
        return times[other] / times[OURS] if other and other in times else None

    def copies(self) -> float | None:
        """losskit's time as a multiple of the copy's, which is no limit for a matrix product."""
        times = self.times()
        has_limit = COPY in times and not self.workload.job.multiplies_matrices
        return times[OURS] / times[COPY] if has_limit else None

    def over_plain(self, results: list["Result"]) -> float | None:
        """losskit's time per element as a multiple of that in the plain workload, if that was raced."""
        plain = next((result for result in results if result.workload.name == self.workload.plain), None)
        if plain is None:
            return None
        return self.times()[OURS] / self.workload.divisor / (plain.times()[OURS] / plain.workload.divisor)

    def row(self) -> dict[str, object]:
        times, peer = self.times(), self.fastest_peer()
        return {
            "workload": self.workload.name,
            "ours_ns": times[OURS],
            "c_ns": times.get(OURS_FROM_C),
            "peer": peer,
            "peer_ns": times[peer] if peer else None,
            "copy_ns": times.get(COPY),
            "contestants": {
                name: {"ns": ns, "error": self.best()[name].error}
                for name, ns in times.items()
                if name != COPY
            },
        }
