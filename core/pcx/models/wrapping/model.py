"""A `pcx.Model` around someone else's network."""

from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from pcx.base.errors import PcxError
from pcx.contracts.blocks import BlockInputs
from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import Dataset
from pcx.contracts.fields import PADDING, Field
from pcx.contracts.model import HeldFilters, Model
from pcx.contracts.signals import ANSWERS
from pcx.models.wrapping.inputs import from_axes
from pcx.models.wrapping.options import WrapOptions, ask
from pcx.models.wrapping.plan import Plan
from pcx.models.wrapping.reading import Reading

_REMEDIES = {
    "features": "pcx found no module whose output has a row for each point. `pcx layers` shows "
    f"what it saw; name one with {ask('layers', 'NAME')}.",
    "latent": f"Name the module whose input is the global feature: {ask('latent', 'NAME')}.",
    "decoder": "If it is an autoencoder whose cloud depends only on its code, name its halves: "
    f"{ask('encoder', 'NAME')} and wrap.decoder=NAME.",
    "attention": "pcx saw no attention of all tokens to all. It cannot show attention within "
    "windows or among nearest neighbours; `receptive-field` shows what those reach.",
    "blocks": f"{ask('block_size', 'SIDE')} and wrap.points=N, as in its training",
    "point_scores": "The interpreters `decomposition` and `gradcam` give per-point class scores "
    "and maps without a branch made for them.",
}


class Wrapped(Model):
    """Shares the network, and attaches hooks to it only for the length of a pass."""

    gives_rows = keeps_float64 = True

    def __init__(
        self, plan: Plan, card: ModelCard, options: WrapOptions, block_inputs: BlockInputs | None
    ) -> None:
        super().__init__()
        self.block_inputs = block_inputs
        head, self.net, self.plan, self._options = plan.head, plan.feed.net, plan, options
        self.training, self.fewest_points = self.net.training, plan.fewest_points
        self.card, self.is_random = _with_task(card, plan, options), plan.is_random
        self.layers = {name: layer.channels for name, layer in plan.layers.items()}
        self.pooled_layers = [name for name, layer in plan.layers.items() if layer.is_pooled]
        self.keeps_sizes = plan.keeps_sizes
        found = {
            "features": plan.layers or None,
            "latent": plan.pooled_for_latent or plan.latent,
            "decoder": plan.decoder if head.task == "autoencoder" else None,
            "attention": plan.attention or None,
            head.signal: head.task,
        }
        self.offers = {name for name, signal in found.items() if name and signal is not None}
        why = f"Its task is {head.task}. If not, give {ask('task', 'TASK')}."
        if not head.task:
            why = "Leave out wrap.output=none." if options.output == "none" else head.question()
        answers = dict.fromkeys((*ANSWERS, "answer"), why)
        self.remedies = answers | _REMEDIES
        choices = "; ".join(f"{option}: {choice}" for option, choice in plan.choices().items())
        self.description = f"Wrapped, with {choices}."
        self._held: Mapping[str, HeldFilters] = {}
        self._seed = 0

    @property
    def answer(self) -> str | None:
        return self.plan.head.signal

    def forward(self, points: Tensor) -> Tensor:
        """(B, N, 3) points, with any fields after them → its answer, channels last."""
        if not (self.answer or self.plan.head.output):
            raise PcxError(f"{self.card.model} has no one output. {self.remedies['answer']}")
        name = self.answer or "output"
        answer: Tensor = self.signals(points, {name})[name]
        return answer

    def signals(self, points: Tensor, needs: Set[str]) -> dict[str, Any]:
        self.check_shape(points)
        if not self.answer and needs & ({*ANSWERS} - self.offers):
            raise PcxError(self.remedies["answer"])
        return Reading(self.plan, self._options, self.card, points, needs).signals(
            self._held, self._seed
        )

    def decode(self, latent: Tensor) -> Tensor:
        decoder, output = self.plan.decoder, self.plan.head.output
        if decoder is None or output is None:
            raise PcxError(_REMEDIES["decoder"])
        clouds = decoder(latent, self._seed)
        return from_axes(
            output.read(clouds.float(), len(clouds))[: len(latent)], self._options.axes
        )

    def layer_module(self, layer: str) -> nn.Module:
        return self.plan.layers[layer].site.module

    @contextmanager
    def pruned(self, held: Mapping[str, HeldFilters]) -> Iterator[None]:
        before, self._held = self._held, held
        try:
            yield
        finally:
            self._held = before

    @contextmanager
    def drawing(self, seed: int) -> Iterator[None]:
        before, self._seed = self._seed, seed
        try:
            yield
        finally:
            self._seed = before

    def with_padding(self) -> "Wrapped":
        fields = (*self.card.fields, Field(name=PADDING, kind="label"))
        return self._variant(self.plan, self.card.replace(fields=fields))

    def _variant(self, plan: Plan, card: ModelCard) -> "Wrapped":
        variant = Wrapped(plan, card, self._options, self.block_inputs)
        variant.default_layer = self.default_layer
        return variant

    def for_data(self, data: Dataset) -> "Wrapped":
        feed = self.plan.feed
        is_guess = feed.convention.features == "all" and feed.channels == 3
        if is_guess and not self._options.inputs and (own := {"normal", "color"} & {*data.fields}):
            raise PcxError(
                f"{self.card.model} takes three features beside x, y and z, which may be the "
                f"data's {' or '.join(sorted(own))} or the coordinates again. Say which: "
                f"{ask('inputs', f'xyz,{min(own)}')}, or wrap.inputs=xyz for the coordinates."
            )
        if (head := self.plan.head.settled_by(data)) == self.plan.head:
            return self
        kind = "targets" if head.task == "regression" else "labels"
        note = f"The task is taken to be {head.task}, since the data's {kind} fit (wrap.task)."
        outputs = data.target_names or () if head.task == "regression" else ()
        card = self.card.replace(notes=(*self.card.notes, note), outputs=outputs)
        return self._variant(replace(self.plan, head=head), card)


def _with_task(card: ModelCard, plan: Plan, options: WrapOptions) -> ModelCard:
    head, output = plan.head, plan.head.output
    if output is None:
        return card.replace(task=head.task)
    numbered = [f"output {number}" for number in range(output.width)]
    has_own_sigmoids = options.multilabel or output.form == "sigmoids"
    return card.replace(
        task=head.task,
        classes=head.classes,
        multilabel=bool(head.classes and has_own_sigmoids and output.width > 1),
        outputs=(options.outputs or card.outputs or numbered) if head.task == "regression" else (),
    )
