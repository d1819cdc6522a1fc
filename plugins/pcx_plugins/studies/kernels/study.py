"""`pcx.compare`: trains every kernel under one recipe and the same seeds, and judges them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pcx import (
    Part,
    PcxError,
    ProcessGroup,
    Progress,
    Registry,
    Results,
    Settings,
    StrPath,
    Task,
    Up,
    check_writable,
    load_model,
    options_of,
    resolve_device,
    silent,
    unknown,
)
from pcx.training import make_plan
from pcx_plugins.studies.kernels.report import build_report
from pcx_plugins.studies.kernels.runs import Conditions, Contender, Outcome
from pcx_plugins.studies.kernels.tasks import JUDGING, judging

MODEL, BASELINE = "dgcnn", "edge"
PAPER_KERNELS = ("center", "neighbor", "edge", "full")


def compare(
    kernels: Iterable[Any] = PAPER_KERNELS,
    data: Any = None,
    *,
    out: StrPath,
    task: Task | None = None,
    targets: Any = None,
    label_field: str | None = None,
    label_map: Any = None,
    seeds: int = 3,
    preset: str | None = None,
    epochs: int | None = None,
    inputs: Sequence[str] = (),
    limit: int | None = None,
    points: int | None = None,
    up: Up | None = None,
    seed: int = 0,
    examples: int = 40,
    options: Settings | None = None,
    device: str | torch.device = "cpu",
    distributed: bool = False,
    registry: Registry | None = None,
    progress: Progress = silent,
    on_estimate: Callable[[float], None] | None = None,
) -> Results:
    """Train several kernels alike, and judge them against `edge`, or else against the first.

    The runs are kept under `out`, and a later call does only those that are missing.

    Args:
        kernels: Their names, `FILE.py:NAME`, functions or classes. A lone one meets `edge`.
        data: Anything that `load_data` takes. By default the built-in data of the task.
        out: The folder for the checkpoints and the results of all runs.
        task: `segmentation` or `regression`, in place of classification.
        targets: The numbers to predict, as for `load_data`.
        label_field: The field that holds each point's label, as for `load_data`.
        label_map: The class for each of the points' labels, as for `load_data`.
        seeds: How often each kernel is trained.
        preset: The network's size and recipe. By default `tiny` with 512 points on built-in data.
            On other data it is `study` for classification, and else `quick`.
        epochs: In place of the preset's.
        inputs: The fields that the networks take, such as `["xyz", "normal"]`.
        limit: Use a seeded sample of this many objects of each split.
        points: In place of the preset's point count.
        up: The data's vertical axis, if it does not say.
        seed: The first training's seed. The others follow it.
        examples: How many objects are drawn.
        options: Those of `dgcnn`, `train`, the data-set plugin and the interpreters.
        device: Where it trains. `auto` prefers CUDA.
        distributed: All processes of torch's default group make this call, with the same `out`.
        registry: Where to find the parts.
        progress: Called with a task's name, the amount done and the total.
        on_estimate: Called once with the seconds that the trainings are expected to take.

    Returns:
        The verdict and its evidence. A kernel that fails is listed in `failures`.

    Examples:
        >>> brief = {"seeds": 1, "epochs": 1, "limit": 20, "points": 64, "preset": "tiny"}
        >>> "verdict" in pcx.compare(["center"], out="study", **brief)
        True
    """
    registry, settings, folder = registry or Registry(), dict(options or {}), Path(out).expanduser()
    entrants = registry.find_all("kernel", kernels)
    if len(entrants) < 2 and BASELINE not in (kernel.name for kernel in entrants):
        entrants.append(registry.find("kernel", BASELINE))
    if seeds < 1:
        raise PcxError(f"A comparison needs at least one seed, not {seeds}.")
    if task not in (None, *JUDGING):
        raise unknown("task to compare on", task, JUDGING)
    judged = judging(task, targets)
    check_writable(folder)
    measuring = {name: settings.pop(name) for name in judged.interpreters if name in settings}
    for name in measuring:
        options_of(registry.find("interpreter", name), measuring)
    is_built_in = data is None or (isinstance(data, str) and data == judged.built_in_data)
    if preset is None and is_built_in:  # a first look, in minutes
        preset, points = "tiny", points or 512
    plan = make_plan(
        MODEL,
        registry.find("dataset", judged.built_in_data) if data is None else data,
        preset=preset or ("study" if judged is JUDGING["classification"] else "quick"),
        epochs=epochs,
        limit=limit,
        points=points,
        up=up,
        seed=seed,
        options=settings,
        registry=registry,
        progress=progress,
        task=task,
        targets=targets,
        label_field=label_field,
        label_map=label_map,
        inputs=inputs,
        kernels=list(filter(_can_be_built, entrants)),
    )
    if plan.test is None:
        raise PcxError(
            f"{plan.train.name} has no test or val split to compare the kernels on. Add one."
        )
    if settings.get(MODEL, {}).get("branches", "both") != "both":
        raise PcxError(f"A comparison reports on both branches. Leave out {MODEL}.branches.")
    conditions = Conditions(
        plan=plan,
        judging=judged,
        folder=folder,
        seeds=range(seed, seed + seeds),
        examples=examples,
        options=measuring,
        device=resolve_device(device),
    )
    contenders = [Contender(kernel, conditions) for kernel in entrants]
    outcomes, failures = _run_all(contenders, ProcessGroup.of(distributed), progress, on_estimate)
    baseline = BASELINE if BASELINE in outcomes else next(iter(outcomes))
    return build_report(outcomes, baseline, failures, conditions)


def _can_be_built(kernel: Part) -> bool:
    """One that cannot is reported later, without stopping the others."""
    try:
        load_model(MODEL, kernel=kernel, preset="tiny", classes=2)
    except PcxError:
        return False
    return True


def _run_all(
    contenders: list[Contender],
    group: ProcessGroup,
    progress: Progress,
    on_estimate: Callable[[float], None] | None,
) -> tuple[dict[str, Outcome], dict[str, str]]:
    outcomes, failures, seconds = {}, {}, 0.0

    @contextmanager
    def isolated(contender: Contender) -> Iterator[None]:
        try:
            with contender.kernel.guard():
                yield
        except PcxError as error:
            failures[contender.kernel.name] = f"{contender.kernel.name} was left out. {error}"

    for contender in contenders:
        with isolated(contender):
            seconds += contender.seconds_left()
    if on_estimate:
        on_estimate(seconds / group.size)
    if group.size > 1:
        jobs = [
            (contender, seed) for contender in contenders for seed in contender.conditions.seeds
        ]
        for contender, seed in jobs[group.rank :: group.size]:
            with isolated(contender):
                contender.run(seed, progress)
        for theirs in group.collect({name: np.array(why) for name, why in failures.items()}):
            failures |= {name: str(why) for name, why in theirs.items()}
        for name in (contender.kernel.name for contender in contenders):
            if group.total(name in failures):  # This also waits for all the runs.
                failures.setdefault(name, f"{name} failed in another process.")
    for contender in contenders:
        if (name := contender.kernel.name) not in failures:
            with isolated(contender):
                outcomes[name] = contender.outcome(progress)
    if not outcomes:
        raise PcxError(" ".join(failures.values()))
    return outcomes, failures
