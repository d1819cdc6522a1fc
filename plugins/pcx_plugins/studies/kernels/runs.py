"""One kernel's runs. Each lies in a folder named by all that decides its outcome."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pcx import (
    Model,
    Part,
    ProcessGroup,
    Progress,
    Results,
    Settings,
    Trainable,
    fingerprint,
    interpret,
    load_model,
    load_results,
    save_results,
)
from pcx.training import Plan, exclusively, finish, fit
from pcx_plugins.studies.kernels.tasks import Judging
from pcx_plugins.studies.kernels.timing import seconds_per_cloud, seconds_per_run


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What is the same for every kernel."""

    plan: Plan
    judging: Judging
    folder: Path
    seeds: range
    examples: int
    options: Settings
    """The interpreters'."""
    device: torch.device

    @cached_property
    def interpreters_code(self) -> list[str]:
        return list(
            map(fingerprint, self.plan.registry.find_all("interpreter", self.judging.interpreters))
        )


@dataclass(frozen=True)
class Outcome:
    runs: list[Results]
    """One for each seed."""
    parameters: int
    seconds_per_cloud: float
    training_seconds: float


@dataclass(frozen=True)
class Contender:
    kernel: Part
    conditions: Conditions

    def seconds_left(self) -> float:
        """An estimate, which is also an early trial of the kernel."""
        missing = [seed for seed in self.conditions.seeds if not self._checkpoint(seed).exists()]
        if not missing:
            return 0
        return len(missing) * seconds_per_run(self._untrained(missing[0]), self.conditions.plan)

    def run(self, seed: int, progress: Progress) -> tuple[Model, Results]:
        """Train and interpret, unless an earlier call has."""

        def report(task: str, done: int, total: int) -> None:
            progress(f"{task} {self.kernel.name}, seed {seed}", done, total)

        network = self._trained(seed, report)
        return network, self._interpreted(network, seed, report)

    def outcome(self, progress: Progress) -> Outcome:
        runs, seconds = [], []
        for seed in self.conditions.seeds:
            network, results = self.run(seed, progress)
            runs.append(results)
            seconds.append(sum(epoch["seconds"] for epoch in network.card.training["history"]))
        parameters = sum(weight.numel() for weight in network.parameters())
        speed = seconds_per_cloud(network, self.conditions.plan)
        return Outcome(runs, parameters, speed, sum(seconds) / len(seconds))

    def _untrained(self, seed: int) -> Trainable:
        return self.conditions.plan.build(self.kernel, seed).to(self.conditions.device)

    def _trained(self, seed: int, progress: Progress) -> Model:
        plan, path = self.conditions.plan, self._checkpoint(seed)
        with exclusively(path, wait=True):  # Another comparison may be at the same run.
            if not path.exists():
                network = self._untrained(seed)
                fit(network, plan, seed, path, ProcessGroup(), overwrite=True, progress=progress)
                finish(network, path)
                return network
        return load_model(
            plan.model.name,
            weights=path,
            kernel=self.kernel,
            device=self.conditions.device,
            registry=plan.registry,
        )

    def _interpreted(self, network: Model, seed: int, progress: Progress) -> Results:
        given = self.conditions
        plan, shared_seed = given.plan, given.seeds[0]  # so that all runs see the same points
        assert plan.test is not None
        test = plan.card.training["test_sha256"], np.asarray(plan.test.targets).tolist()
        key = _key(test, given.options, given.examples, shared_seed, given.interpreters_code)
        folder = self._checkpoint(seed).with_name(f"results-{key}")
        if (folder / "result.json").exists():
            return load_results(folder)
        results = interpret(
            network,
            plan.test,
            given.judging.interpreters,
            options=given.options,
            examples=given.examples,
            points=plan.card.points,
            seed=shared_seed,
            allow_unusual_input=True,  # It is the training data's own test split.
            registry=plan.registry,
            progress=progress,
        )
        for name in given.judging.interpreters:
            results[name]  # Raises if it failed, so that a partial result is never reused.
        save_results(results, folder)
        return results

    def _checkpoint(self, seed: int) -> Path:
        name = re.sub(r"[^\w-]", "_", self.kernel.name)
        return (
            self.conditions.folder
            / "runs"
            / f"{name}-{self._identity}"
            / f"seed-{seed}"
            / "model.safetensors"
        )

    @cached_property
    def _identity(self) -> str:
        card = self._untrained(0).card
        design = card.model_dump(mode="json", exclude={"training", "kernel_signature"})
        training = [card.training.get(key) for key in ("recipe", "train_sha256", "targets_sha256")]
        return _key(
            fingerprint(self.kernel), fingerprint(self.conditions.plan.model), design, training
        )


def _key(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:10]
