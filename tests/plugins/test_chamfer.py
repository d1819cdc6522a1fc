import pytest
import torch

from pcx.ops import chamfer, nearest_rows


def squares(first, second):
    return (first[:, :, None] - second[:, None]).square().sum(-1)


def plain(first, second):
    return squares(first, second).amin(2).mean(1) + squares(first, second).amin(1).mean(1)


def test_worked_example():
    first, second = torch.tensor([[[0.0, 0, 0], [4, 0, 0]]]), torch.tensor([[[1.0, 0, 0]]])
    assert chamfer(first, second).item() == (1 + 9) / 2 + 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (3, 7, 301), (1, 1025, 33), (2, 600, 600)])
def test_value_and_gradients_are_the_plain_formulas(sizes, dtype):
    clouds, *counts = sizes
    pair = [torch.rand(clouds, count, 3, dtype=dtype, requires_grad=True) for count in counts]
    weights = torch.rand(clouds, dtype=dtype)
    ours, theirs = chamfer(*pair), plain(*pair)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(v, pair, weights) for v in (ours, theirs)))


AWKWARD = {
    "far from the origin": lambda p: p + 1000,
    "flat": lambda p: p * torch.tensor([0, 1, 1]),
    "on a grid, with repeats": lambda p: (4 * p).round(),
    "in one place": lambda p: p * 0,
    "with a far outlier": lambda p: torch.cat([p, 1e4 * p[:, :1]], dim=1),
    "long in z": lambda p: p * torch.tensor([1, 1, 50]),
    "two distant groups": lambda p: p + 30 * (p[..., :1] > 0.5),
}


@pytest.mark.parametrize("spoil", AWKWARD.values(), ids=AWKWARD)
@pytest.mark.parametrize("both", [True, False])
def test_the_search_is_exact_on_awkward_clouds(spoil, both):
    queries, points = torch.rand(3, 333, 3), spoil(torch.rand(3, 517, 3))
    queries = spoil(queries) if both else queries
    distances = squares(queries.double(), points.double())
    found = distances.gather(2, nearest_rows(queries, points)[..., None])[..., 0]
    torch.testing.assert_close(found, distances.amin(2), rtol=1e-6, atol=0)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_diverged_cloud_spoils_only_its_own_distance(bad):
    first, second = torch.rand(2, 100, 3), torch.rand(2, 90, 3)
    first[0, ::7] = bad
    values = chamfer(first, second)
    assert not values[0].isfinite()
    torch.testing.assert_close(values[1], plain(first, second)[1])
