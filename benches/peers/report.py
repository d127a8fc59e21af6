"""Results as text, as a Markdown table and as a chart."""

from pathlib import Path

from peers import PEERS
from results import COPY, EARLIER, OURS, OURS_FROM_C, Result

UNITS = ((1e9, "s"), (1e6, "ms"), (1e3, "µs"))


def figure(result: Result, ns: float) -> str:
    """Nanoseconds per element, or the time of a call with its unit."""
    if not result.workload.per_call:
        return f"{ns / result.workload.divisor:#.3g}".rstrip(".")
    size, unit = next(((size, unit) for size, unit in UNITS if ns >= size), (1, "ns"))
    return f"{ns / size:.3g} {unit}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}×"


def error(result: Result, value: float) -> str:
    if result.workload.job.operation == "quantized":
        return f"{value:.2f}"
    return f"{value:.0e}".replace("e-0", "e-") if value else "0"


def text(result: Result) -> str:
    """Every entry of one workload, fastest first."""
    peer = result.fastest_peer()
    heading = f"{times(result.speedup())} as fast as {peer}" if peer else "no peer"
    earlier = [
        f"{times(result.speedup(name))} as {name}" for name in result.times() if name.startswith(EARLIER)
    ]
    lines = [f"{result.workload.name}: {', '.join([heading, *earlier])}"]
    for timing in sorted(result.timings, key=lambda timing: timing.ns or float("inf")):
        time = figure(result, timing.ns) if timing.ns else "disagrees"
        off = "" if timing.peer == COPY else f"error {error(result, timing.error)}"
        lines.append(f"  {timing.name:<40}{time:>10}  {off}".rstrip())
    return "\n".join(lines)


def table(rows: list[dict[str, str]], columns: list[str]) -> str:
    """Leaves out the columns that are empty."""
    columns = [column for column in columns if any(row.get(column) for row in rows)]
    lines = [
        columns,
        ["---", *["--:"] * (len(columns) - 1)],
        *([row.get(column, "") for column in columns] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown(results: list[Result]) -> str:
    """One table of ratios, and one of every contestant's time and error."""
    entered = dict.fromkeys(timing.peer for result in results for timing in result.timings)
    earlier = [name for name in entered if name.startswith(EARLIER)]
    ratios, measures = [], []
    for result in results:
        name, fastest = f"`{result.workload.name}`", result.fastest_peer()
        ratios.append(
            {
                "workload": name,
                "fastest peer": fastest or "",
                "peer ÷ losskit": times(result.speedup()),
                **{
                    f"{commit.removeprefix(EARLIER)} ÷ losskit": times(result.speedup(commit))
                    for commit in earlier
                },
                "C ÷ Rust": times(result.speedup(OURS_FROM_C)),
                "losskit ÷ plain": times(result.over_plain(results)),
                "losskit ÷ copy": times(result.copies()),
            }
        )
        cells = {"workload": name}
        for peer, timing in result.best().items():
            time = figure(result, timing.ns) if timing.ns else "disagrees"
            cells[peer] = f"{f'**{time}**' if peer == fastest else time} ({error(result, timing.error)})"
        cells[COPY] = figure(result, result.times()[COPY]) if result.copies() else ""
        measures.append(cells)
    legend = (
        "Nanoseconds per element, or the time of one call where a unit is given, and in brackets the error"
        " against `f64`. The fastest peer is bold."
    )
    columns = list(
        dict.fromkeys(
            [
                "workload",
                OURS,
                OURS_FROM_C,
                *earlier,
                *PEERS,
                *(name for name in entered if name != COPY),
                COPY,
            ]
        )
    )
    return "\n\n".join([table(ratios, list(ratios[0])), legend, table(measures, columns)])


def chart(results: list[Result], subtitle: str, file: Path) -> None:
    """One bar per workload: the speed-up over its fastest peer."""
    # Imported here: a race without a chart need not wait for it.
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "race", "font.size": 9})
    raced = [(result, speedup) for result in results if (speedup := result.speedup())]
    canvas = Figure(figsize=(8, 1.3 + 0.22 * len(raced)), layout="constrained")
    axes = canvas.subplots()
    ends = [max(speedup, 1) for _, speedup in raced]
    right = 1.3 * max(ends, default=1)
    for y, ((result, speedup), end) in enumerate(zip(raced, ends, strict=True)):
        axes.barh(y, speedup, height=0.65, color="#2a6fb0" if speedup >= 1 else "#c9772b")
        axes.text(end + right / 80, y, f"{speedup:.1f}× {result.fastest_peer()}", va="center")
    axes.axvline(1, color="gray", linewidth=1, linestyle="--", label="level with the peer")
    axes.set_yticks(range(len(raced)), [result.workload.name for result, _ in raced])
    axes.set(xlim=(0, right), ylim=(len(raced) - 0.4, -0.6), xlabel="fastest peer's time ÷ losskit's time")
    axes.set_title(f"Speed-up over the fastest peer\n{subtitle}", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    canvas.legend(loc="outside lower right", frameon=False)
    canvas.savefig(file, dpi=110, metadata={"Date": None} if file.suffix == ".svg" else None)
