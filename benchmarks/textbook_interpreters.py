"""Each interpreter's central computation as a careful user would write it, at pcx's defaults.

Captum, scikit-learn, SciPy and hdbscan do what they can. Each function takes a `Job`, and gives the
values to draw on the first clouds, if it has any. None makes pcx's tables or other figures.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from textbook import pool
from textbook_autoencoder import tree_chamfer

BATCH, EXAMPLES, PATCHES = 4, 40, 32


@dataclass
class Job:
    network: Any
    clouds: torch.Tensor
    labels: torch.Tensor
    features: Any = None
    """The DGCNN's `features`, perhaps compiled, for passes without a gradient."""
    external: Any = None
    parts: Any = None

    def layers(self):
        return map(self.features, self.clouds.split(BATCH))

    def scores(self, clouds):
        batches = clouds.split(BATCH)
        return torch.cat([self.network.head(pool(self.features(some)[-1])) for some in batches])

    def maps(self, clouds):
        """The autoencoder's last features, (B, L, N)."""
        return torch.cat([self.network.encoder(some.mT) for some in clouds.split(BATCH)])

    def codes(self, clouds):
        return self.maps(clouds).amax(2)


def draw(clouds, values, page):
    """What a script needs for its results to be looked at: one Plotly page with a menu."""
    import plotly.graph_objects as go

    plots = [
        go.Scatter3d(
            **dict(zip("xyz", cloud.numpy().T, strict=True)),
            mode="markers",
            marker={"size": 3, "color": None if values is None else values[number].numpy()},
            visible=number == 0,
        )
        for number, cloud in enumerate(clouds[:EXAMPLES])
    ]
    buttons = [{"args": [{"visible": [one is other for other in plots]}]} for one in plots]
    go.Figure(plots, {"updatemenus": [{"buttons": buttons}]}).write_html(page)


def _entropy(maps):
    low, high = maps.aminmax(dim=2, keepdim=True)
    scaled = (maps - low) / (high - low)
    shares = scaled / scaled.sum(2, keepdim=True)
    return -shares.xlogy(shares).sum(2).nan_to_num() / math.log(maps.shape[2])


def _own_class(point_scores):
    return point_scores[range(len(point_scores)), point_scores.mean(2).argmax(1)]


def _patches(cloud):
    return cloud[:, 0].argsort().argsort() * PATCHES // len(cloud)


def accuracy(job):
    (job.scores(job.clouds).argmax(1) == job.labels).float().mean()


def entropy(job):
    for layers in job.layers():
        for maps in layers:
            _entropy(maps), torch.std_mean(maps, dim=2)


def cam(job):
    return torch.cat([_own_class(job.external(layers[-1])) for layers in job.layers()])


def eca(job):
    classes = torch.cat([job.external(layers[-1]).argmax(1) for layers in job.layers()])
    return (classes == job.labels[:, None]).float()


def four(job):
    """`accuracy`, `entropy`, `cam` and `eca` in one pass."""
    values = []
    for layers, labels in zip(job.layers(), job.labels.split(BATCH), strict=True):
        for maps in layers:
            _entropy(maps), torch.std_mean(maps, dim=2)
        scores, point_scores = job.network.head(pool(layers[-1])), job.external(layers[-1])
        scores.argmax(1).eq(labels), point_scores.argmax(1).eq(labels[:, None])
        values.append(_own_class(point_scores))
    return torch.cat(values)


def critical_points(job):
    holders = torch.cat([layers[-1].argmax(2) for layers in job.layers()])
    return torch.stack([rows.bincount(minlength=job.clouds.shape[1]) for rows in holders])


def feature_norm(job):
    return torch.cat([layers[-1].abs().sum(1) for layers in job.layers()])


def feature_distance(job):
    distances = [[(m - m[..., :1]).norm(dim=1) for m in layers] for layers in job.layers()]
    return torch.cat([layers[-1] for layers in distances])


def gradcam(job):
    from captum.attr import LayerGradCam

    method = LayerGradCam(job.network, job.network.conv5)
    batches = zip(job.clouds.split(BATCH), job.labels.split(BATCH), strict=True)
    maps = [method.attribute(some, labels, relu_attributions=True) for some, labels in batches]
    return torch.cat(maps)[:, 0].detach()


def integrated_gradients(job):
    from captum.attr import IntegratedGradients

    centroids = job.clouds.mean(1, keepdim=True).expand_as(job.clouds)
    method = IntegratedGradients(job.network)
    return method.attribute(job.clouds, centroids, job.labels, internal_batch_size=2).sum(2)


def saliency(job, rounds=64):
    left, step = job.clouds.clone(), job.clouds.shape[1] // rounds
    while left.shape[1] > job.network.k:
        with torch.enable_grad():
            loss = F.cross_entropy(job.network(left.requires_grad_()), job.labels)
            (gradients,) = torch.autograd.grad(loss, left)
        offsets = left - left.median(1, keepdim=True).values
        order = (-(gradients * offsets).sum(2) * offsets.norm(dim=2)).argsort(1, descending=True)
        left = left.detach().take_along_dim(order[:, step:, None], dim=1)


def decomposition(job):
    values = []
    for layers, labels in zip(job.layers(), job.labels.split(BATCH), strict=True):
        maps, pooled = layers[-1], pool(layers[-1])
        slopes = torch.func.vmap(torch.func.jacrev(lambda z: job.network.head(z[None])[0]))(pooled)
        of_maxima, of_means = slopes.chunk(2, dim=2)
        held = maps * (maps == maps.amax(2, keepdim=True))
        shares = of_maxima @ held + of_means @ maps / maps.shape[2]
        values.append(shares[range(len(labels)), labels])
    return torch.cat(values)


def occlusion(job):
    """Captum's ablations move points, and cannot remove them."""
    values = []
    for cloud, label in zip(job.clouds, job.labels, strict=True):
        patches = _patches(cloud)
        without = job.scores(torch.stack([cloud[patches != p] for p in range(PATCHES)]))
        values.append((job.scores(cloud[None]) - without)[patches, label])
    return torch.stack(values)


def lime(job, samples=256):
    from sklearn.linear_model import Ridge

    sizes = PATCHES - torch.arange(samples)[:, None] * PATCHES // samples
    masks, values = torch.rand(samples, PATCHES).argsort(1) < sizes, []
    for cloud, label in zip(job.clouds, job.labels, strict=True):
        patches = _patches(cloud)
        groups = masks[:, patches].chunk(PATCHES)
        scores = [job.scores(torch.stack([cloud[kept] for kept in group])) for group in groups]
        fit = Ridge(1e-3).fit(masks.numpy(), torch.cat(scores)[:, label].numpy())
        values.append(torch.from_numpy(fit.coef_)[patches])
    return torch.stack(values)


def faithfulness(job, steps=20):
    """The two baselines' curves."""
    count = job.clouds.shape[1]
    for values in (torch.rand(len(job.clouds), count), job.clouds.norm(dim=2)):
        for descending in (False, True):
            order = values.argsort(1, descending=descending)[..., None]
            ordered = job.clouds.take_along_dim(order, dim=1)
            for step in range(steps):
                job.scores(ordered[:, : max(job.network.k, count * step // steps)])


def pruning(job):
    """A filter is held at its mean by giving its norm a scale of 0 and that bias."""
    norms = [getattr(job.network, f"bn{layer}") for layer in range(1, 6)]
    batches = [[(_entropy(maps), maps.mean(2)) for maps in layers] for layers in job.layers()]
    low, means = (
        [torch.cat([batch[layer][kind] for batch in batches]).mean(0) for layer in range(5)]
        for kind in range(2)
    )
    weights = [getattr(job.network, f"conv{n}")[0].weight.flatten(1) for n in range(1, 6)]
    sizes = [w.abs().sum(1) for w in weights]
    saved = [(norm.weight.clone(), norm.bias.clone()) for norm in norms]
    trials = [[share] * 5 for share in (0.05, 0.1, 0.25, 0.5)] + (torch.eye(5) / 2).tolist()
    for ranks in (low, [-e for e in low], sizes, [torch.rand_like(e) for e in low]):
        for shares in trials:
            for norm, rank, mean, share in zip(norms, ranks, means, shares, strict=True):
                removed = rank.argsort()[: round(share * len(rank))]
                norm.weight[removed], norm.bias[removed] = 0, mean[removed]
            job.scores(job.clouds)
            for norm, (weight, bias) in zip(norms, saved, strict=True):
                norm.weight.copy_(weight), norm.bias.copy_(bias)


def robustness(job):
    clouds = job.clouds
    eca(job)
    ordered = clouds.take_along_dim((clouds @ torch.randn(3, 1)).argsort(1), dim=1)
    for share in (0.75, 0.5):
        job.scores(ordered[:, : round(share * clouds.shape[1])])
    for deviation in (0.02, 0.04):
        job.scores(clouds + deviation * torch.randn_like(clouds))


def channels(job, donors=2):
    whole = job.scores(job.clouds)
    for step in range(1, donors + 1):
        (job.scores(job.clouds.roll(step, 0)) - whole).abs().mean()


def _losses(job, codes, clouds):
    return tree_chamfer(job.network.decode(codes), clouds)


def reconstruction(job):
    _losses(job, job.codes(job.clouds), job.clouds)


def projection(job):
    maps = job.maps(job.clouds)
    job.clouds.take_along_dim(maps.argmax(2)[..., None], dim=1)
    return maps[:, 0]


def clustering(job):
    from hdbscan import HDBSCAN
    from scipy.stats import gaussian_kde

    codes = job.codes(job.clouds)
    losses = _losses(job, codes, job.clouds).numpy()
    density = gaussian_kde(losses, 0.1)(losses)
    HDBSCAN(5, 2, cluster_selection_method="leaf").fit(codes[density > 0.1 * density.max()])


def probe(job):
    from scipy.spatial import KDTree
    from scipy.spatial.transform import Rotation

    clouds = job.clouds[:EXAMPLES]
    before, trees = job.maps(clouds), [KDTree(cloud) for cloud in clouds]
    turns = Rotation.from_euler("y", [[45], [90], [135], [180]], degrees=True).as_matrix()
    moves = [clouds + size * axis for axis in torch.eye(3) for size in (-0.2, -0.1, 0.1, 0.2)]
    for moved in moves + [(clouds - 0.5) @ turn + 0.5 for turn in torch.tensor(turns).float()]:
        for tree, points, own, after in zip(trees, moved, before, job.maps(moved), strict=True):
            _, rows = tree.query(points, workers=torch.get_num_threads())
            (after - own).square().sum(1), (after - own[:, rows]).square().sum(1)
    return before[:, 0]


def transfer(job, steps=5, lookalikes=8):
    codes = job.codes(job.clouds)
    own, donors = codes[0], codes[-2:]
    swaps = torch.where(torch.eye(len(own), dtype=torch.bool), donors[0], own)
    start = job.network.decode(own[None]).expand(len(own), -1, -1)
    chosen = torch.arange(len(own)) == _losses(job, swaps, start).argmax()
    for share in torch.linspace(0, 1, steps):
        mixed = own + share * chosen * (donors - own)
        _losses(job, mixed, job.clouds[-2:])
        for code in mixed:
            real = job.clouds[(codes - code).norm(dim=1).argsort()[:lookalikes]]
            _losses(job, code.expand(len(real), -1), real)


def _importance(job, codes, objects=64):
    codes, clouds = codes[:objects], job.clouds[:objects]
    held = torch.eye(codes.shape[1], dtype=torch.bool)
    return [_losses(job, torch.where(one, codes.mean(0), codes), clouds).mean() for one in held]


def traversal(job, steps=7):
    codes = job.codes(job.clouds)
    _importance(job, codes)
    ends, varied = codes.quantile(torch.tensor([0.02, 0.98]), dim=0), torch.eye(codes.shape[1]) > 0
    frames = [
        job.network.decode(torch.where(varied, ends[0].lerp(ends[1], share), codes[0]))
        for share in torch.linspace(0, 1, steps)
    ]
    tree_chamfer(frames[0], frames[-1])


def ranking(job, objects=64):
    codes = job.codes(job.clouds)
    places = torch.stack(_importance(job, codes)).argsort(descending=True).argsort()
    for kept in range(len(places) + 1):
        held = torch.where(places < kept, codes, codes.mean(0))
        _losses(job, held[:objects], job.clouds[:objects])


def occupancy(job, size=64):
    from sklearn.neighbors import KernelDensity

    ticks, points = torch.linspace(0.1, 0.9, size), job.clouds.flatten(0, 1)
    nodes, bandwidth = torch.cartesian_prod(ticks, ticks, ticks), 0.1 * float(points.std(0).min())
    estimate = KernelDensity(bandwidth=bandwidth, atol=0.1).fit(points)
    features = job.maps(nodes.view(-1, 1024, 3)).sum(1).flatten()
    np.corrcoef(np.exp(estimate.score_samples(nodes)), features)


def dissection(job):
    all_maps = job.maps(job.clouds)
    for maps, parts in zip(all_maps, job.parts, strict=False):
        ranked = parts[maps.argsort(1, descending=True)]
        for part, size in zip(*parts.unique(return_counts=True), strict=True):
            (ranked[:, :size] == part).sum(1)
    return all_maps[:, 0]
