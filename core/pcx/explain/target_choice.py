"""From what the user asks to have explained to each object's `Target`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from pcx.base.errors import PcxError, unknown
from pcx.contracts.dataset import Batch
from pcx.contracts.interpreter import Positions, Run
from pcx.contracts.signals import PER_POINT_ANSWERS
from pcx.explain.regions import Region
from pcx.explain.target import Form, Target
from pcx.plugins.options import Options


class TargetOptions(Options):
    """The option of a method that has a target. `TargetChoice` resolves it.

    Examples:
        >>> pcx.explain.TargetOptions(target="label").target
        'label'
    """

    target: str | None = None
    """What to explain, in place of --target: predicted, label, a class or an output, or A:B."""


class TargetChoice:
    """Turns what the user asks to have explained into each object's `Target`.

    Call `resolve` on each batch of the shared pass, keep its columns in a `pcx.Rows`, and later ask
    for the `target` of any objects. Its text says what is explained.

    Args:
        options: The method's options. Their `target` wins over the run's.
        run: The run.
        signal: What to read in place of the model's answer.

    Examples:
        >>> options = pcx.explain.TargetOptions(target="chair:table")
        >>> print(pcx.explain.TargetChoice(options, pcx.testing.example_run()))
        the class chair and not the class table
    """

    def __init__(self, options: TargetOptions, run: Run, signal: str | None = None) -> None:
        run.require({signal or "answer"}, "An explanation")
        self._run, self.signal = run, str(signal or run.model.answer)
        self._text = options.target or run.target or "predicted"
        if self.signal == "reconstruction" and self._text != "predicted":
            run.require({"latent"}, f"The target {self._text!r}")
            self.signal = "latent"
        self.is_class = self.signal in ("scores", "point_scores", "segmentation")
        self.names = self._names()
        whole = [self._text] if self._text in self.names else self._text.split(":", 1)
        self._terms = [self._checked(term.strip()) for term in whole]
        if run.region is not None and self.signal not in PER_POINT_ANSWERS:
            raise PcxError(
                "A region is for a model that answers for each point, and this one answers for the "
                "whole object. Leave out the region."
            )
        self._region = None if run.region is None else Region(run.region, run)

    @property
    def named_outputs(self) -> list[int]:
        """The numbers of the classes or outputs that are the same for every object."""
        return [term for term in self._terms if isinstance(term, int)]

    def _names(self) -> list[str]:
        run = self._run
        if self.signal == "latent":
            width = run.signals(run.inputs([0]), {"latent"}).latent.shape[1]
            return [f"z{variable}" for variable in range(width)]
        own = run.data.part_names if self.signal == "segmentation" else run.data.class_names
        return list((own if self.is_class else run.model.card.outputs) or ())

    def _checked(self, term: str) -> str | int:
        if term in self.names:
            return self.names.index(term)
        if term.isdecimal() and int(term) < len(self.names):
            return int(term)
        if term == "label" and self.is_class:
            truth = "parts" if self.signal == "segmentation" else "labels"
            self._run.require({truth}, "The target `label`")
        elif term != "predicted":
            words = ["predicted", "label"] if self.is_class else ["predicted"]
            raise unknown("target", term, [*words, *self.names])
        is_first_output = not self.is_class and self.signal in ("outputs", "point_outputs")
        return 0 if is_first_output else term

    def resolve(self, answer: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Settle the targets of one batch.

        Args:
            answer: The model's answer for it.
            batch: The batch.

        Returns:
            Columns with a row for each object. `usable` is false where there is nothing to explain.
        """
        columns = {"usable": torch.ones(len(answer), dtype=torch.bool, device=answer.device)}
        if self.signal in ("reconstruction", "latent") and self._terms[0] == "predicted":
            return columns | ({"direction": F.normalize(answer)} if self.signal == "latent" else {})
        region = None if self._region is None else self._region.mask(answer, batch)
        for name, term in zip(("output", "against"), self._terms, strict=False):
            columns[name] = self._column(term, answer, batch, region)
        if "against" in columns:
            columns["usable"] &= columns["output"] != columns["against"]
        if self.signal in PER_POINT_ANSWERS:
            if region is None and self.is_class:
                region = answer.argmax(2) == columns["output"][:, None]
            elif region is None:
                region = torch.ones_like(answer[..., 0], dtype=torch.bool)
            columns |= {"region": region, "usable": columns["usable"] & region.any(1)}
        return columns

    def _column(
        self, term: str | int, answer: Tensor, batch: Batch, region: Tensor | None
    ) -> Tensor:
        if isinstance(term, int):
            return torch.full((len(answer),), term, device=answer.device)
        truth = batch.parts if self.signal == "segmentation" else batch.labels
        classes = truth if term == "label" and truth is not None else answer.argmax(-1)
        if classes.ndim == 1:
            return classes
        counted = (classes >= 0) if region is None else (classes >= 0) & region
        return (
            (F.one_hot(classes.clamp(min=0), answer.shape[2]) * counted[..., None]).sum(1).argmax(1)
        )

    def target(self, columns: Mapping[str, Any], objects: Positions) -> Target:
        """Make the target of some objects.

        Args:
            columns: Those that `resolve` gave for all the objects.
            objects: Their positions in the data.

        Returns:
            Their target.
        """
        device = self._run.device
        own = {name: torch.as_tensor(columns[name][objects], device=device) for name in columns}
        return self._target(
            own, self._run.points(objects) if self.signal == "reconstruction" else None
        )

    def of_batch(self, answer: Tensor, batch: Batch) -> Target:
        """Make the target of a batch whose answer is at hand.

        Args:
            answer: The model's answer for it.
            batch: The batch.

        Returns:
            Its target.
        """
        original = batch.points if self.signal == "reconstruction" else None
        return self._target(self.resolve(answer, batch), original)

    def _target(self, columns: Mapping[str, Tensor], original: Tensor | None) -> Target:
        tensors = {name: own for name, own in columns.items() if name != "usable"}
        is_exclusive = self.is_class and not self._run.model.card.multilabel
        return Target(
            signal=self.signal,
            is_class=self.is_class,
            is_exclusive=is_exclusive,
            original=original,
            **tensors,
        )

    def usable_among(self, columns: Mapping[str, Any], count: int | None) -> Positions:
        """Choose the objects to explain, among those that have anything to explain.

        Args:
            columns: Those that `resolve` gave for all the objects.
            count: How many are wanted. With None, all are.

        Returns:
            Their positions in the data.
        """
        chosen = self._run.selection.choose_among(np.asarray(columns["usable"]), count)
        if not len(chosen):
            raise PcxError(
                f"No object has anything to explain for {self}: its region is empty, or the two "
                "classes are the same. Choose other objects, another target or another region."
            )
        return chosen

    def captions(self, columns: Mapping[str, Any], objects: Positions) -> list[str]:
        """Name each object's target.

        Args:
            columns: Those that `resolve` gave for all the objects.
            objects: Their positions in the data.

        Returns:
            A caption for each, or none if the target has no name.
        """
        names = np.array(self.names)
        terms: Sequence[NDArray[Any]] = [
            names[columns[key][objects]] for key in ("output", "against") if key in columns
        ]
        return [f"for {' and not '.join(own)}" for own in zip(*terms, strict=True)]

    def quantity(self, form: Form) -> str:
        """Say what the target's number is.

        Args:
            form: The form in which a class is read.

        Returns:
            A word or two, for an axis or a colour bar.
        """
        if self.is_class:
            return form
        if self._terms[0] == "predicted":
            return "fit of the reconstruction" if self.signal == "reconstruction" else "embedding"
        return " − ".join(self.names[int(term)] for term in self._terms)

    def __str__(self) -> str:
        if self.signal == "reconstruction":
            return "the fit of the reconstruction to the whole object (minus the Chamfer distance)"
        if self.signal == "latent" and self._terms[0] == "predicted":
            return "the embedding's length along the whole object's own"
        words = {"predicted": "the predicted class", "label": "the true class"}
        kind = "the class " if self.is_class else ""
        text = " and not ".join(
            kind + self.names[term] if isinstance(term, int) else words[term]
            for term in self._terms
        )
        if self.signal not in PER_POINT_ANSWERS:
            return text
        default = "the points that are given that class" if self.is_class else "all points"
        return f"{text}, at {self._region or default}"
