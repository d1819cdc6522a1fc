import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import pcx
from pcx import ops


def assert_nearest(features, found, k):
    """Ties may fall either way, so compare distances, and require distinct points."""
    distances = (features.double()[:, :, None] - features.double()[:, None]).square().sum(-1)
    expected = distances.sort().values[..., :k]
    torch.testing.assert_close(
        distances.gather(2, found).sort().values, expected, rtol=1e-5, atol=1e-9
    )
    assert (found.sort().values.diff() > 0).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["compiled", "torch"])
@pytest.mark.parametrize("seed", range(25))
def test_any_shape_matches_sorting(seed, dtype):
    random = np.random.default_rng(seed)
    clouds, count, channels = random.integers(1, (4, 200, 40))
    k = int(random.integers(1, count + 1))
    features = torch.tensor(random.normal(size=(clouds, count, channels)), dtype=dtype)
    if seed % 3 == 0:
        features = features.round()  # many duplicates and ties
    assert_nearest(features, ops.nearest_neighbors(features, k), k)


def test_far_from_the_origin_stays_exact():
    features = torch.rand(1, 300, 3) + 1000
    assert_nearest(features, ops.nearest_neighbors(features, 7), 7)


@pytest.mark.parametrize("poison", [0.0, torch.nan, torch.inf, 1e30])
@pytest.mark.parametrize("rows", [slice(None), slice(3, 40)])
def test_degenerate_features_still_give_distinct_rows_in_range(poison, rows):
    features = torch.randn(2, 45, 3)
    features[:, rows] = poison
    found = ops.nearest_neighbors(features, 20).sort().values
    assert found.min() >= 0
    assert found.max() < 45
    assert (found.diff() > 0).all()


def test_too_few_points():
    with pytest.raises(pcx.PcxError, match="5 points has no 6 neighbours"):
        ops.nearest_neighbors(torch.randn(1, 5, 3), 6)


def test_threads_may_call_at_once():
    inputs = [torch.randn(3, 150, 8) for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for features, found in zip(
            inputs, pool.map(ops.nearest_neighbors, inputs, [9] * 8), strict=True
        ):
            assert_nearest(features, found, 9)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_forked_loader_workers_may_call_after_their_parent():
    features = torch.randn(4, 100, 3)
    expected = ops.nearest_neighbors(features, 5)
    loader = torch.utils.data.DataLoader(
        features,
        batch_size=2,
        num_workers=2,
        multiprocessing_context="fork",
        timeout=60,
        collate_fn=lambda clouds: ops.nearest_neighbors(torch.stack(clouds), 5),
    )
    assert torch.equal(torch.cat(list(loader)), expected)


def test_an_error_in_a_parallel_loop_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        ops.run_tiles(lambda tiles: 1 / 0, 4, 16, 16)


def test_the_loops_work_where_torchs_thread_pool_is_not_found(monkeypatch, tmp_path):
    points = torch.randn(2, 70, 3)
    expected = ops.nearest_neighbors(points, 5)
    monkeypatch.setattr(torch, "__file__", str(tmp_path / "__init__.py"))
    monkeypatch.setattr(ops.cpu, "_parallel_for", ops.cpu._torch_parallel_for())
    assert torch.equal(ops.nearest_neighbors(points, 5), expected)
