"""The autoencoder and its analyses beside their peers: python benchmarks/autoencoder.py [TASK]...

The peers get a warm heap, and pcx runs as it would for a user. The clouds are generated cars.
"""

import sys

from measure import in_child, report

CASES = [  # task, size, peer
    ("chamfer", "16x2048", "cdist"),
    ("chamfer", "16x2048", "k-d tree"),
    ("chamfer", "1x30000", "k-d tree"),
    ("training", "50x2048", "textbook"),
    ("density", "160x2048", "scikit-learn"),
    ("clustering", "74000x10", "hdbscan"),
]


def cars(count, points):
    """In the demonstration model's box."""
    import torch

    import pcx

    options = {"cars": {"test": count}}
    data = pcx.load_data("cars", limit=count, points=points, options=options)
    box = pcx.load_model("autoencoder").card.normalization
    return torch.stack([torch.from_numpy(box(cloud)).float() for cloud in data.clouds])


def chamfer(side, clouds, points):
    """Value and gradient, between pairs of different cars."""
    import torch

    from pcx.ops import chamfer
    from textbook_autoencoder import cdist_chamfer, tree_chamfer

    first, second = cars(2 * clouds, points).chunk(2)
    distance = {"pcx": chamfer, "cdist": cdist_chamfer, "k-d tree": tree_chamfer}[side]
    first.requires_grad_()
    return lambda: torch.autograd.grad(distance(first, second).sum(), first)


def training(side, clouds, points):
    import torch

    import pcx
    from textbook_autoencoder import TextbookAutoencoder, cdist_chamfer

    batch = cars(clouds, points)
    if side == "pcx":
        model = pcx.train("autoencoder", batch, epochs=1).train()
    else:
        model = TextbookAutoencoder(points=points)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-4, fused=True)

    def step():
        optimizer.zero_grad()
        loss = model.loss(batch, None) if side == "pcx" else cdist_chamfer(model(batch), batch)
        loss.mean().backward()
        optimizer.step()

    return step


def density(side, clouds, points):
    import numpy as np
    from sklearn.neighbors import KernelDensity

    from pcx_plugins.interpreters.filters.occupancy.lattice import Lattice

    points, lattice = cars(clouds, points).numpy().reshape(-1, 3), Lattice(0.1, 0.9, 64)
    bandwidth = 0.1 * float(points.std(0).min())
    ours = lattice.density([points], bandwidth).ravel()

    def peer():
        # It may stop at an error of 0.1% of the peak. Asked to be exact, it is slower still.
        kde = KernelDensity(bandwidth=bandwidth, atol=1e-3 * ours.max()).fit(points)
        theirs = np.exp(kde.score_samples(lattice.nodes().reshape(-1, 3)))
        error = abs(ours - theirs).max() / theirs.max()
        print(f"The densities differ by up to {error:.2%} of the peak.", file=sys.stderr)

    return (lambda: lattice.density([points], bandwidth)) if side == "pcx" else peer


def clustering(side, count, width):
    """The whole interpreter on one side, and HDBSCAN alone on the other."""
    import numpy as np
    import torch

    import pcx

    random = np.random.default_rng(0)
    centers = random.normal(0, 0.25, (8, width))
    codes = centers[random.integers(8, size=count)] + random.normal(0, 0.15, (count, width))
    if side != "pcx":
        from hdbscan import HDBSCAN

        return lambda: HDBSCAN(count // 200, 2, cluster_selection_method="leaf").fit(codes)

    class Codes(pcx.Model):
        card, offers = pcx.ModelCard(model="codes"), {"latent"}

        def signals(self, points, needs):
            return {"latent": points[..., 0]}

    clouds = torch.from_numpy(codes)[..., None].expand(-1, -1, 3)
    return lambda: pcx.interpret(Codes(), clouds, "clustering")


def main(tasks):
    print("| Task | Size | Peer | pcx, ms | Peer, ms | Ratio | pcx, peak MB | Peer, peak MB |")
    print("|---|---|---|---|---|---|---|---|")
    for task, size, peer in (case for case in CASES if not tasks or case[0] in tasks):
        ours = in_child(__file__, "--child", "pcx", task, size)
        theirs = in_child(__file__, "--child", peer, task, size, warm_heap=True)
        fast, slow = (1000 * side["seconds"] for side in (ours, theirs))
        print(
            f"| {task} | {size.replace('x', ' × ')} | {peer} | {fast:,.1f} | {slow:,.1f} "
            f"| {slow / fast:.1f}× | {ours['megabytes']:.0f} | {theirs['megabytes']:.0f} |",
            flush=True,
        )


def child(side, task, size):
    work = globals()[task](side, *map(int, size.split("x")))
    if task in ("density", "clustering"):
        report(work, repeats=1, warm_ups=side == "pcx")
    else:
        report(work, repeats=7 if side == "pcx" else 3)


if __name__ == "__main__":
    child(*sys.argv[2:]) if "--child" in sys.argv else main(sys.argv[1:])
