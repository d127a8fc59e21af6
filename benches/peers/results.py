"""What a race measured."""

from dataclasses import dataclass

from workloads import Workload

OURS = "losskit"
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
        return self.peer not in (OURS, COPY)


@dataclass
class Result:
    workload: Workload
    timings: list[Timing]

    def times(self) -> dict[str, float]:
        """Each contestant's best variant."""
        best: dict[str, float] = {}
        for timing in self.timings:
            if timing.ns is not None:
                best[timing.peer] = min(timing.ns, best.get(timing.peer, timing.ns))
        return best

    def fastest_peer(self) -> str | None:
        peers = {peer: ns for peer, ns in self.times().items() if peer not in (OURS, COPY)}
        return min(peers, key=peers.__getitem__, default=None)

    def speedup(self) -> float | None:
        times, peer = self.times(), self.fastest_peer()
        return times[peer] / times[OURS] if peer else None

    def copies(self) -> float:
        """losskit's time as a multiple of the copy's."""
        return self.times()[OURS] / self.times()[COPY]

    def row(self) -> dict[str, object]:
        times, peer = self.times(), self.fastest_peer()
        return {
            "workload": self.workload.name,
            "ours_ns": times[OURS],
            "peer": peer,
            "peer_ns": times[peer] if peer else None,
            "copy_ns": times[COPY],
        }
