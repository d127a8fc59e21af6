"""Results as text, as a Markdown table and as a chart."""

from pathlib import Path

from install import PEERS
from results import COPY, OURS, Result


def figure(result: Result, ns: float) -> str:
    """Nanoseconds per element, or the time of a call with its unit."""
    if not result.workload.per_call:
        return f"{ns / result.workload.divisor:#.3g}".rstrip(".")
    size, unit = next(((size, unit) for size, unit in ((1e6, "ms"), (1e3, "µs")) if ns >= size), (1, "ns"))
    return f"{ns / size:.3g} {unit}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}×"


def verdict(result: Result) -> str:
    workload, speedup, parts = result.workload, result.speedup(), []
    if workload.target and speedup:
        parts.append(f"{workload.target:g}× {'met' if speedup >= workload.target else 'missed'}")
    if workload.copy_target:
        met = result.copies() <= workload.copy_target
        parts.append(f"{workload.copy_target:g}× the copy {'met' if met else 'missed'}")
    return ", ".join(parts)


def text(result: Result) -> str:
    """Every entry of one workload, fastest first."""
    peer = result.fastest_peer()
    heading = f"{times(result.speedup())} as fast as {peer}" if peer else "no peer"
    lines = [f"{result.workload.name}: {heading}  {verdict(result)}".rstrip()]
    for timing in sorted(result.timings, key=lambda timing: timing.ns or float("inf")):
        time = figure(result, timing.ns) if timing.ns else "disagrees"
        error = "" if timing.peer == COPY else f"error {timing.error:.0e}"
        lines.append(f"  {timing.name:<40}{time:>10}  {error}".rstrip())
    return "\n".join(lines)


def markdown(results: list[Result]) -> str:
    entered = {timing.peer for result in results for timing in result.timings}
    peers = [peer for peer in PEERS if peer in entered]
    rows = [
        ["workload", OURS, *peers, "speed-up", "target", COPY, f"{OURS} ÷ {COPY}"],
        ["---", *["--:"] * (len(peers) + 2), "---", "--:", "--:"],
    ]
    for result in results:
        cells = {timing.peer: "disagrees" for timing in result.timings}
        cells |= {peer: figure(result, ns) for peer, ns in result.times().items()}
        if fastest := result.fastest_peer():
            cells[fastest] = f"**{cells[fastest]}**"
        contestants = [cells.get(peer, "") for peer in (OURS, *peers)]
        # A training step is bound by arithmetic, so a copy is no limit for it.
        copy = ["", ""] if result.workload.job.operation == "gan" else [cells[COPY], times(result.copies())]
        ratios = [times(result.speedup()), verdict(result), *copy]
        rows.append([f"`{result.workload.name}`", *contestants, *ratios])
    legend = (
        "Nanoseconds per element, or the time of one call where a unit is given. The fastest peer is bold."
    )
    return "\n".join([legend, "", *(f"| {' | '.join(row)} |" for row in rows)])


def chart(results: list[Result], subtitle: str, file: Path) -> None:
    """One bar per workload: the speed-up over its fastest peer, with a tick at the target."""
    # Imported here: a race without a chart need not wait for it.
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "race", "font.size": 9})
    raced = [(result, speedup) for result in results if (speedup := result.speedup())]
    canvas = Figure(figsize=(8, 1.3 + 0.3 * len(raced)), layout="constrained")
    axes = canvas.subplots()
    ends = [max(speedup, result.workload.target or 0, 1) for result, speedup in raced]
    right = 1.3 * max(ends, default=1)
    for y, ((result, speedup), end) in enumerate(zip(raced, ends, strict=True)):
        axes.barh(y, speedup, height=0.65, color="#2a6fb0" if speedup >= 1 else "#c9772b")
        axes.text(end + right / 80, y, f"{speedup:.1f}× {result.fastest_peer()}", va="center")
    targets = {y: result.workload.target for y, (result, _) in enumerate(raced) if result.workload.target}
    axes.plot(list(targets.values()), list(targets), "|", color="black", ms=15, mew=2, label="target")
    axes.axvline(1, color="gray", linewidth=1, linestyle="--", label="level with the peer")
    axes.set_yticks(range(len(raced)), [result.workload.name for result, _ in raced])
    axes.set(xlim=(0, right), ylim=(len(raced) - 0.4, -0.6), xlabel="fastest peer's time ÷ losskit's time")
    axes.set_title(f"Speed-up over the fastest peer\n{subtitle}", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    canvas.legend(loc="outside lower right", ncols=2, frameon=False)
    canvas.savefig(file, dpi=110, metadata={"Date": None} if file.suffix == ".svg" else None)
