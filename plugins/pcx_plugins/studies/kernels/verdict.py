"""The overall result (Zhao et al., Table V), with each difference weighed against chance."""

from collections.abc import Mapping

from pcx import Result
from pcx.figures import Table
from pcx_plugins.interpreters.shared.significance import CONFIDENCE
from pcx_plugins.studies.kernels.sections import kernel_layers
from pcx_plugins.studies.kernels.statistics import Difference, difference, entropy_rise
from pcx_plugins.studies.kernels.summary import Summary
from pcx_plugins.studies.kernels.tasks import ObjectScores

_TRENDS = {
    "higher": "healthy",
    "lower": "sick",
    "no measurable difference": "flat",
    "undecided": "undecided",
}


def verdict_section(summary: Summary, baseline: str, judged: Mapping[str, ObjectScores]) -> Result:
    rivals = [kernel for kernel in summary.kernels if kernel != baseline]
    gaps: dict[str, dict[str, Difference]] = {kernel: {} for kernel in rivals}
    for name, read in judged.items():
        scores = summary.over_seeds(read)
        for kernel in rivals:
            gaps[kernel][name] = difference(scores[kernel], scores[baseline], len(rivals))
    overall = Table(
        title="Overall",
        caption=f"{summary.legend} The trend is the rise in entropy from the kernel's first layer "
        "to its last, by least squares. In the paper's words, a kernel is healthy if it clearly "
        "rises, and sick if it clearly falls. Otherwise it is flat.",
        columns={
            "kernel": summary.kernels,
            **{
                f"{name.replace('external accuracy', 'external')}, %": summary.mean_column(read)
                for name, read in judged.items()
            },
            "entropy trend": _trends(summary),
        },
    )
    findings = [_sentence(kernel, baseline, gaps[kernel]) for kernel in rivals]
    if summary.seeds == 1:
        findings.append("One seed cannot tell a difference from chance. Use --seeds 3 or more.")
    figures = (overall, _difference_table(gaps, baseline)) if rivals else (overall,)
    return Result(title="Verdict", findings=tuple(findings), figures=figures)


def _trends(summary: Summary) -> list[str]:
    layers = kernel_layers(summary)
    entropies = summary.over_seeds(
        lambda run: [run["entropy"].arrays[f"{layer}.objects"] for layer in layers]
    )
    return [
        f"{_TRENDS[rise.verdict]} ({rise.mean:+.3f}"
        + (")" if rise.margin is None else f" ± {rise.margin:.3f})")
        for rise in map(entropy_rise, entropies.values())
    ]


def _points(gap: Difference) -> str:
    return f"{100 * gap.mean:+.1f}" + ("" if gap.margin is None else f" ± {100 * gap.margin:.1f}")


def _sentence(kernel: str, baseline: str, gaps: dict[str, Difference]) -> str:
    groups: dict[str, list[str]] = {}
    for name, gap in gaps.items():
        groups.setdefault(gap.verdict, []).append(f"{name} ({_points(gap)} points)")
    clauses = (f"{verdict} in {' and '.join(names)}" for verdict, names in groups.items())
    return f"{kernel} against {baseline}: {'; '.join(clauses)}."


def _difference_table(gaps: dict[str, dict[str, Difference]], baseline: str) -> Table:
    rows = [
        (kernel, name, _points(gap), gap.verdict)
        for kernel, scores in gaps.items()
        for name, gap in scores.items()
    ]
    headings = ("kernel", "figure", "difference, points", "verdict")
    return Table(
        title=f"Against {baseline}",
        caption=f"The {CONFIDENCE:.0%} intervals allow for the seeds, the choice of test objects "
        "and the number of kernels. A difference counts if its interval leaves out 0.",
        columns=dict(zip(headings, zip(*rows, strict=True), strict=True)),
    )
