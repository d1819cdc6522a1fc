"""Every bundled part passes, and each check catches the fault that it is for."""

import itertools
import random
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import pcx
import pcx.testing
from pcx.nn import PointConvolution
from pcx.plugins.parts import CHECKED_KINDS

BUNDLED = [
    part
    for kind in CHECKED_KINDS
    for part in pcx.Registry().parts(kind)
    if part.distribution == "pcx-interpret"
]


@pytest.mark.parametrize("part", BUNDLED, ids=lambda part: f"{part.kind}-{part.name}")
def test_bundled_parts_pass(part, monkeypatch):
    for screen in ("DISPLAY", "WAYLAND_DISPLAY"):  # A window would wait to be closed.
        monkeypatch.delenv(screen, raising=False)
    pcx.testing.check(part.kind, part)


class Forgetful(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.mix = torch.randn(inputs, 8)

    def forward(self, x_j):
        return x_j @ self.mix


class Unlisted(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.layers = [nn.Linear(inputs, 8)]

    def forward(self, x_j):
        return self.layers[0](x_j)


class BatchWide(nn.Module):
    def per_point(self, x, p):
        return {"x": x - x.mean((0, 1))}

    def forward(self, x_j):
        return x_j


class Numbering(BatchWide):
    def per_point(self, x, p):
        return {"x": x * torch.linspace(0, 9, x.shape[1])[:, None]}


class Shapeless(BatchWide):
    def per_point(self, x, p):
        return x


def rooted(offset):
    return offset.square().sum(-1, keepdim=True).sqrt()


SEEN_AT_ONCE = [
    (lambda x_i, x_j: (x_i - x_j).norm(dim=-1), "keepdim=True"),
    (lambda x_i, x_j: torch.cat([x_i, x_j]), "along dim=-1"),
    (lambda x_i, x_j: (x_i, x_j), "returns tuple"),
    (lambda x_i, x_j: x_i > x_j, "returns torch.bool"),
    (lambda x_i, x_j: x_j @ torch.ones(4, 4), r"shaped \(29, 20, 3\)"),
    (lambda x_i, x_j: x_j.sub_(x_i), "in place"),
    (lambda x_i, x_j: x_j + torch.rand_like(x_j), "two outputs"),
    (lambda x_i, x_j: x_j / (x_i - x_j).norm(dim=-1, keepdim=True), "clamp"),
    (lambda x_i, x_j: rooted(x_i - x_j), "infinite gradients"),
    (lambda x_i, x_j: x_j - x_j[:, :1], "order of the neighbours"),
    (lambda x_i, x_j: x_j - x_j.mean(0), "mixes different points"),
    (lambda pos_i, pos_j: pos_j, "asks for 'pos_i'.*p_i"),
    (pcx.linear(lambda x_i, x_j: x_j.abs()), "Remove @pcx.linear"),
    (pcx.linear(lambda x_i, x_j: x_j.mean(-2)), "Remove @pcx.linear"),
    (pcx.linear(lambda x_j, p_j: p_j), "Remove @pcx.linear"),
    (Unlisted, "nn.ModuleList"),
    (Forgetful, "register_buffer"),
    (Shapeless, "must return a dict"),
    (BatchWide(), "Pass its class"),
    (dict, "torch.nn.Module"),
]


@pytest.mark.parametrize(("kernel", "advice"), SEEN_AT_ONCE)
def test_a_faulty_kernel_fails_and_no_layer_takes_it(kernel, advice):
    with pytest.raises(AssertionError, match=advice):
        pcx.testing.check("kernel", kernel)
    with pytest.raises(pcx.PluginError, match=advice):
        PointConvolution(kernel, 3, 16)


@pytest.mark.parametrize(
    ("kernel", "advice"),
    [
        (BatchWide, "other clouds in the batch"),
        (Numbering, "points are shuffled"),
        (lambda x_j, p_i, p_j: x_j * (1 + rooted(p_i - p_j)), "where points coincide"),
    ],
)
def test_faults_that_show_only_in_a_network(kernel, advice):
    with pytest.raises(AssertionError, match=advice):
        pcx.testing.check("kernel", kernel)


@pytest.mark.parametrize(("eps", "warned"), [(1e-12, True), (1e-3, False)])
def test_a_huge_gradient_is_pointed_out(eps, warned):
    def direction(x_i, x_j):
        return nn.functional.normalize(x_i - x_j, dim=-1, eps=eps)

    (own,) = (o for o in pcx.testing.outcomes("kernel", direction) if "x_i equals" in o.title)
    assert (own.status, "drown" in own.advice) == ("passed", warned)


def scaffolded(kind, cli):
    cli(f"new {kind} base")
    return pcx.Registry().find(kind, "pcx-base/pcx_base.py:Base").load()


def require_advice(kind, cli, advice, **members):
    """The scaffold passes, so the failure comes from the members that replace its own."""
    base = scaffolded(kind, cli)
    wrapped = {
        name: (lambda *args, change=change, name=name: change(getattr(base, name)(*args), *args))
        for name, change in members.items()
    }
    with pytest.raises(AssertionError, match=advice):
        pcx.testing.check(kind, type("Faulty", (base,), wrapped))


def with_metric(result, value):
    return result.model_copy(update={"metrics": {"active": value}})


@pytest.mark.parametrize(
    ("members", "advice"),
    [
        ({"update": lambda _, self, trace: sys.stdout.write("hello")}, "prints"),
        ({"update": lambda _, self, trace: trace.latent}, "Add it to `needs`"),
        ({"update": lambda _, self, trace: trace.batch.points.zero_()}, "Clone it"),
        ({"result": lambda r, self: with_metric(r, random.random())}, "run.seed"),
        ({"result": lambda r, self: r.model_copy(update={"meanings": {}})}, "`meanings`"),
        ({"result": lambda r, self: [self.run.model.conv1.norm.bias.add_(1), r][1]}, "Undo"),
        ({"result": lambda r, self: with_metric(r, 1 / (len(self.run.data) - 1))}, "undefined"),
        (
            {
                "update": lambda _, self, trace: setattr(self, "size", len(trace.batch.ids)),
                "result": lambda r, self: with_metric(r, self.size),
            },
            "pcx.Rows",
        ),
    ],
)
def test_faulty_interpreters(cli, members, advice):
    require_advice("interpreter", cli, advice, **members)


def test_a_false_claim_of_merging(cli):
    base = scaffolded("interpreter", cli)
    pcx.testing.check("interpreter", type("True", (base,), {"merges": ("rows",)}))
    with pytest.raises(AssertionError, match="batches: failed"):
        pcx.testing.check("interpreter", type("False", (base,), {"merges": ()}))


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (lambda s, *_: s | {"features": {n: f.mT for n, f in s["features"].items()}}, "last"),
        (lambda s, *_: {"scores": s["scores"]}, "leaves it out"),
        (lambda s, *_: s | {"latent": s["features"]["first"][:, 0]}, "shuffled"),
        (lambda s, self, *_: s | {"latent": s["latent"] + id(self) % 9973}, "saved and loaded"),
    ],
)
def test_faulty_models(cli, change, advice):
    require_advice("model", cli, advice, signals=change)


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (lambda files, *_: {"a.txt": "text"}, "encode"),
        (lambda files, *_: {}, "Correct `files`"),
        (lambda f, _, results: {x.title: b"" for r in results.values() for x in r.figures}, "ids"),
        (lambda f, _, results: [[r.figures[0] for r in results.values()], f][1], "only metrics"),
        (lambda f, _, results: [[x.views for x in results["gallery"].figures], f][1], "each kind"),
    ],
)
def test_faulty_renderers(cli, change, advice):
    require_advice("renderer", cli, advice, render=change)


def with_clouds(make):
    return lambda data, *_: pcx.Dataset(**vars(data) | {"clouds": pcx.Computed(len(data), make)})


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (with_clouds(lambda index: np.ones((9, 2))), r"\(points, 3\)"),
        (with_clouds(lambda index: np.full((9, 3), np.nan)), "NaN"),
        (with_clouds(lambda index: np.eye(3) * index), "two splits"),
        (with_clouds(lambda _, count=itertools.count(): np.eye(3) * next(count)), "read again"),  # noqa: B008
        (lambda data, *_: pcx.Dataset(**vars(data) | {"ids": ["a"] * len(data)}), "unique"),
    ],
)
def test_faulty_data_sets(cli, change, advice):
    require_advice("dataset", cli, advice, load=change)


def test_a_reader_is_checked_on_a_sample(cli):
    assert "--data PATH" in cli("check npz").stdout
    np.savez("clouds.npz", points=np.random.default_rng(0).random((4, 30, 3)))
    assert "skipped" not in cli("check npz --data clouds.npz").stdout
    assert "does not recognise" in cli("check npz --data .", code=1).stdout


def test_the_command(cli):
    Path("mine.py").write_text("good = lambda a, b: a - b\nbad = lambda a, b: a / (a - b)")
    assert "Put @pcx.linear" in cli("check mine.py:good").stdout
    assert "failed   Has finite values" in cli("check mine.py:bad", code=1).stdout
    assert "Did you mean 'edge'" in cli("check egde", code=2).stderr


def test_checking_leaves_the_random_state():
    before = torch.get_rng_state()
    pcx.testing.check("kernel", "rsconv")
    assert torch.equal(torch.get_rng_state(), before)
