"""A race's results as Markdown."""

from statistics import geometric_mean, median

from result import Row, Run

LEGEND = (
    "A cell has the value and the time to its proof, or the value, the bound and the gap at the time limit. "
    "A whole layout places every replica and keeps out of the reserve; *none exists* is a proof that there is none."
)


def render(rows: list[Row]) -> str:
    labels = list(dict.fromkeys(label(run) for row in rows for run in row.ours + row.peers))
    lines = [["Instance", "Objective", *labels, "Quorate's MiB"], ["---"] * (len(labels) + 3)]
    for row in rows:
        cells = {label(run): describe(run) for run in row.ours + row.peers}
        name = row.instance if row.checker == "independent" else f"{row.instance} †"
        lines.append([name, row.objective, *(cells.get(key, "") for key in labels), str(row.ours[-1].mib)])
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"{table}\n\n{LEGEND}\n\n" + "".join(f"- {line}\n" for line in summarize(rows))


def label(run: Run) -> str:
    return f"{run.solver}, {run.limit:g} s"


def describe(run: Run) -> str:
    if not run.gap():
        return f"**{'none exists' if run.value is None else f'{run.value:,.10g}'}** in {run.seconds:.3g} s"
    if run.value is None:
        return "failed" if run.status == "failed" else "no whole layout"
    return f"{run.value:,.10g} ≥ {run.bound:,.10g} ({run.gap():.1%})" if run.bound else f"{run.value:,.10g}"


def summarize(rows: list[Row]) -> list[str]:
    gaps = [row.ours[-1].gap() for row in rows]
    lines = [f"Quorate proved {gaps.count(0)} of {len(rows)}; median gap {median(gaps):.2%}, worst {max(gaps):.2%}."]
    if raced := [row for row in rows if row.peers]:
        wins = sum(all(map(row.ours[0].is_as_good_as, row.peers)) for row in raced)
        limit = raced[0].ours[0].limit
        lines.append(f"In {limit:g} s its layout and bound were as good as every peer's on {wins} of {len(raced)}.")
    if any(not run.gap() for row in raced for run in row.peers):
        lines.append(compare_proofs(raced))
    if any(row.checker != "independent" for row in rows):
        lines.append("† Beyond the independent rules: checked by `quorate check`, and given to no peer.")
    runs = [(row.instance, run) for row in rows for run in row.ours + row.peers]
    faults = [f"FAULT on {name}, {label(run)}: {'; '.join(run.faults[:3])}" for name, run in runs if run.faults]
    return lines + (faults or ["No run was wrong, and none of Quorate's was late."])


def compare_proofs(rows: list[Row]) -> str:
    ratios = [min(map(Run.time_to_proof, row.peers)) / row.ours[-1].time_to_proof() for row in rows]
    proved = sum(any(not run.gap() for run in row.peers) for row in rows)
    return (
        f"The peers together proved {proved} of {len(rows)}. "
        f"The fastest took {geometric_mean(ratios):.1f} times as long to a proof "
        f"(geometric mean; least {min(ratios):.1f}), where no proof counts as the time limit."
    )
