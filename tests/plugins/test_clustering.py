import hdbscan
import numpy as np
import pytest
import torch
from scipy.stats import gaussian_kde
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, silhouette_samples

import pcx
from helpers import Scripted, figure, numbered_clouds
from pcx_plugins.interpreters.latent.clustering.hierarchy import Hierarchy
from pcx_plugins.interpreters.latent.clustering.loss_filter import LossFilter, loss_density
from pcx_plugins.interpreters.latent.clustering.partition import principal_components, silhouettes
from pcx_plugins.interpreters.latent.clustering.spanning_tree import spanning_tree


def blobs(sizes, dimensions=6, apart=12, seed=0):
    """Normal groups, set apart along variable 1."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    codes = np.random.default_rng(seed).normal(size=(len(labels), dimensions))
    codes[:, min(1, dimensions - 1)] += apart * labels
    return codes.astype(np.float32), labels


def cluster(codes, labels=None, signals=(), **options):
    model = Scripted(latent=torch.from_numpy(codes), **dict(signals))
    data = numbered_clouds(len(codes), 4, labels=labels)
    return pcx.interpret(model, data, "clustering", options={"clustering": options})["clustering"]


@pytest.mark.parametrize(("seed", "neighbors", "smallest"), [(0, 1, 8), (1, 2, 20), (2, 7, 10)])
def test_the_tree_and_the_labels_are_the_hdbscan_librarys(seed, neighbors, smallest):
    codes, _ = blobs([150, 83, 40, 200], dimensions=3, apart=4, seed=seed)
    peer = hdbscan.HDBSCAN(
        smallest, neighbors, cluster_selection_method="leaf", algorithm="generic"
    ).fit(codes.astype(float))
    lengths = peer.single_linkage_tree_.to_numpy()[:, 2]
    np.testing.assert_allclose(spanning_tree(codes, neighbors)[:, 2], lengths, rtol=1e-4)
    tree = Hierarchy(codes, neighbors)
    assert tree.count(smallest) == peer.labels_.max() + 1
    # Edges of equal length may merge in either order, which moves a few border points.
    assert adjusted_rand_score(tree.labels(tree.count(smallest)), peer.labels_) > 0.97


def test_excess_of_mass_finds_planted_groups_and_explains_too_few():
    codes, labels = blobs([60, 40, 30])
    result = cluster(codes, selection="eom", min_cluster_size=10)
    assert adjusted_rand_score(result.arrays["labels"], labels) == 1
    assert "too few" in cluster(codes[:7], selection="eom").findings[0]


def test_silhouettes_are_scikit_learns():
    codes, labels = blobs([300, 50, 1, 20], apart=2)
    labels[:30] = -1
    ours = silhouettes(codes, labels, np.random.default_rng(0))
    np.testing.assert_allclose(ours[30:], silhouette_samples(codes[30:], labels[30:]), atol=1e-5)
    assert np.isnan(ours[:30]).all()


def test_sampled_silhouettes_stay_close():
    codes, labels = blobs([9000, 3000, 30], dimensions=3, apart=3)
    ours = silhouettes(codes, labels, np.random.default_rng(0))
    np.testing.assert_allclose(ours, silhouette_samples(codes, labels), atol=0.02)


@pytest.mark.parametrize("shape", [(200, 6), (20, 50)])
def test_principal_components_are_scikit_learns(shape):
    codes, _ = blobs([shape[0] // 2] * 2, shape[1])
    peer, (places, shares) = PCA(2, svd_solver="full"), principal_components(codes, 2)
    np.testing.assert_allclose(abs(places), abs(peer.fit_transform(codes)), atol=1e-3)
    np.testing.assert_allclose(shares, peer.explained_variance_ratio_, rtol=1e-4)


def test_the_loss_density_is_scipys():
    losses = np.random.default_rng(0).lognormal(-8, 0.4, 700)
    grid, density = loss_density(losses)
    peer = gaussian_kde(losses, bw_method=0.1)
    np.testing.assert_allclose(density, peer(grid), atol=0.005 * density.max())
    kept = peer(losses) >= 0.1 * peer(grid).max()
    assert 0.9 < kept.mean() < 1
    assert (LossFilter.of(losses, 0.1).kept != kept).sum() <= 1


@pytest.mark.parametrize("dimensions", [2, 6, 100])
def test_the_defaults_find_and_describe_separate_groups(dimensions):
    codes, truth = blobs([90, 60, 40, 25], dimensions, apart=15)
    result = cluster(codes, truth)
    assert result.arrays["labels"].tolist() == truth.tolist()
    assert (result.metrics["purity"], result.metrics["noise"]) == (1, 0)
    np.testing.assert_allclose(result.arrays["means"][2], codes[truth == 2].mean(0), atol=1e-4)
    np.testing.assert_allclose(result.arrays["deviations"][2], codes[truth == 2].std(0), rtol=1e-4)
    assert (truth[result.arrays["typical"]] == np.arange(4)[:, None]).all()
    assert figure(result, "Variables").columns["variable"][0] == "z1"


@pytest.mark.parametrize("clusters", [2, 3, 7])
def test_a_number_of_clusters_can_be_asked_for(clusters):
    assert cluster(blobs([90, 60, 40])[0], clusters=clusters).metrics["clusters"] == clusters


def test_an_unusual_loss_is_filtered_out():
    codes, _ = blobs([40, 40])
    made = numbered_clouds(80, 4).batch(range(80)).points + 0.01 * torch.rand(80, 4, 3)
    made[7] += 5
    result = cluster(codes, signals={"reconstruction": made})
    assert np.flatnonzero(result.arrays["labels"] == -2).tolist() == [7]
    assert cluster(codes, signals={"reconstruction": made}, threshold=0).metrics["kept"] == 1


def test_a_separating_variable_is_drawn_as_the_feature_that_it_is_pooled_from():
    maps = torch.rand(60, 4, 3)
    maps[30:, 0, 2] += 50
    codes = torch.cat([maps.mean(1), maps.amax(1)], dim=1).numpy()
    result = cluster(codes, signals={"features": {"a": maps, "b": torch.rand(60, 4, 3)}})
    names = [view.name for view in figure(result, "The separating variables").views]
    assert sorted(names[:2]) == ["z2, from a[2]", "z5, from a[2]"]


@pytest.mark.parametrize(
    ("codes", "reason"),
    [
        (blobs([1])[0], "too few"),
        (blobs([3, 3], dimensions=1)[0], "too few"),
        (np.ones((50, 40), np.float32), "collapsed"),
        (blobs([500], dimensions=10)[0], "one group"),
    ],
)
def test_no_clusters_is_an_explained_result(codes, reason):
    result = cluster(codes)
    assert result.metrics == {"clusters": 0, "kept": 1, "noise": 1}
    assert reason in result.findings[0]


def test_asking_for_more_clusters_than_there_are_is_explained():
    result = cluster(blobs([6, 6])[0], clusters=50)
    assert 2 <= result.metrics["clusters"] <= 6
    assert any("asked for" in finding for finding in result.findings)
