"""Small networks in the styles of PyG, Pointcept, OpenPoints and the patch transformers."""

import torch
import torch.nn.functional as F
from torch import nn


def pooled(x, batch):
    empty = x.new_zeros(int(batch.max()) + 1, x.shape[1])
    return empty.scatter_reduce(0, batch[:, None].expand_as(x), x, "amax", include_self=False)


def nearest(centers, center_batch, pos, batch, k):
    apart = torch.cdist(centers, pos) + 1e3 * (center_batch[:, None] != batch)
    return apart.topk(k, largest=False).indices


class EdgeConv(nn.Module):
    """Passes messages along flat edges, to all points or to those with a large x."""

    def __init__(self, inputs, outputs, picks=False):
        super().__init__()
        self.mlp, self.picks = nn.Sequential(nn.Linear(inputs + 3, outputs), nn.ReLU()), picks

    def forward(self, x, pos, batch):
        is_first = batch.diff(prepend=batch[:1] - 1) > 0
        kept = ((pos[:, 0] > 0) | is_first | (not self.picks)).nonzero()[:, 0]
        sources = nearest(pos[kept], batch[kept], pos, batch, 4).flatten()
        targets = torch.arange(len(kept)).repeat_interleave(4)
        messages = self.mlp(torch.cat([x[sources], pos[sources] - pos[kept][targets]], 1))
        return pooled(messages, targets), pos[kept], batch[kept]


class Flat(nn.Module):
    """Takes (x, pos, batch). Its second stage keeps another number of rows of each cloud."""

    def __init__(self, features=3, per_point=False):
        super().__init__()
        self.first, self.second = EdgeConv(features, 8), EdgeConv(8, 16, picks=True)
        self.head, self.per_point = nn.Linear(8 if per_point else 16, 5), per_point

    def forward(self, x, pos, batch):
        x, pos, batch = self.first(x, pos, batch)
        if self.per_point:
            return self.head(x + pooled(x, batch)[batch]).log_softmax(1)
        x, pos, batch = self.second(x, pos, batch)
        return self.head(pooled(x, batch)).log_softmax(1)


def _batch(offset):
    return torch.repeat_interleave(offset.diff(prepend=offset.new_zeros(1)))


class PosBatch(Flat):
    def forward(self, pos, batch=None):
        return super().forward(pos, pos, batch)


class TakesData(Flat):
    def forward(self, data):
        return super().forward(data.pos if data.x is None else data.x, data.pos, data.batch)


class Pointcept(Flat):
    def forward(self, input_dict):
        batch = _batch(input_dict["offset"])
        return {"logits": super().forward(input_dict["feat"], input_dict["coord"], batch)}


class Pair(Flat):
    """Takes (B, N, 3) coordinates and (B, C, N) features."""

    def forward(self, xyz, features):
        batch = torch.arange(len(xyz)).repeat_interleave(xyz.shape[1])
        scores = super().forward(features.mT.flatten(0, 1), xyz.flatten(0, 1), batch)
        return scores.view(*xyz.shape[:2], -1) if self.per_point else scores


class OpenPoints(Pair):
    def forward(self, data):
        return super().forward(data["pos"], data["x"])


class Voxels(nn.Module):
    """Its rows are the means of the points in each cell of a grid."""

    def __init__(self):
        super().__init__()
        self.embed, self.mix, self.head = nn.Linear(3, 8), nn.Linear(8, 16), nn.Linear(16, 5)

    def forward(self, pos, batch):
        cells, owner = torch.cat([batch[:, None], (4 * pos).floor().long()], 1).unique(
            dim=0, return_inverse=True
        )
        self.centers = (
            pos.new_zeros(len(cells), 3).index_add(0, owner, pos) / owner.bincount()[:, None]
        )
        x, batch = pooled(self.embed(pos).relu(), owner), cells[:, 0]
        return self.head(pooled(self.mix(x).relu(), batch)).log_softmax(1)


class Categorised(nn.Module):
    """A part segmenter whose only answer is the category that it is told."""

    def __init__(self, as_index=False):
        super().__init__()
        self.conv, self.as_index = nn.Conv1d(3, 4, 1), as_index
        self.told = nn.Embedding(4, 4) if as_index else nn.Linear(4, 4, bias=False)
        self.told.weight.data = 50 * torch.eye(4)

    def forward(self, x, label):
        return (self.conv(x) + self.told(label)[..., None]).log_softmax(1)


class SelfAttention(nn.Module):
    def __init__(self, way, width=16, heads=2):
        super().__init__()
        self.way, self.heads = way, heads
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def weights(self, x):
        q, k, _ = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return (q @ k.mT / q.shape[3] ** 0.5).softmax(-1)

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if self.way == "fused":
            mixed = F.scaled_dot_product_attention(q, k, v)
        elif self.way == "transposed":
            mixed = (v.mT @ (k @ q.mT / q.shape[3] ** 0.5).softmax(-2)).mT
        else:
            weights = F.dropout((q @ k.mT / q.shape[3] ** 0.5).softmax(-1), 0.1, self.training)
            mixed = torch.einsum("bhqk,bhkd->bhqd", weights, v)
        return self.proj(mixed.transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self, way):
        super().__init__()
        self.way, self.mlp = way, nn.Linear(16, 16)
        self.attn = nn.MultiheadAttention(16, 2) if way == "module" else SelfAttention(way)

    def weights(self, x):
        if self.way != "module":
            return self.attn.weights(x)
        return self.attn(*[x.transpose(0, 1)] * 3, average_attn_weights=False)[1]

    def forward(self, x):
        if self.way == "module":
            tokens = x.transpose(0, 1)
            x = x + self.attn(tokens, tokens, tokens, need_weights=False)[0].transpose(0, 1)
        else:
            x = x + self.attn(x)
        return x + self.mlp(x).tanh()


class PatchTransformer(nn.Module):
    """As Point-MAE: 12 patches of 8 points, a class token, and a head that reads only that."""

    def __init__(self, way="fused"):
        super().__init__()
        self.encoder = nn.Sequential(nn.Conv1d(3, 16, 1), nn.ReLU())
        self.position, self.token = nn.Linear(3, 16), nn.Parameter(torch.randn(1, 1, 16))
        self.blocks, self.head = nn.Sequential(Block(way), Block(way)), nn.Linear(16, 5)

    def members(self, points):
        centers = points.take_along_dim(
            points[..., :1].argsort(1)[:, :: points.shape[1] // 12][:, :12], 1
        )
        return centers, torch.cdist(centers, points).topk(8, largest=False).indices

    def tokens(self, points):
        centers, members = self.members(points)
        patches = points[torch.arange(len(points))[:, None, None], members] - centers[:, :, None]
        x = self.encoder(patches.flatten(0, 1).mT).amax(2).view(len(points), 12, 16)
        return torch.cat([self.token.expand(len(x), -1, -1), x + self.position(centers)], 1)

    def forward(self, points):
        return self.head(self.blocks(self.tokens(points))[:, 0]).log_softmax(1)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.Sequential(nn.Conv1d(3, 32, 1), nn.ReLU(), nn.Conv1d(32, 12, 1), nn.Tanh())

    def forward(self, x):
        return self.convs(x).amax(2)


class Folding(nn.Module):
    """No layer of it takes the code alone."""

    def __init__(self):
        super().__init__()
        self.fold = nn.Sequential(nn.Conv1d(13, 8, 1), nn.ReLU(), nn.Conv1d(8, 3, 1))

    def forward(self, code):
        grid = torch.linspace(-1, 1, 48).expand(len(code), 1, -1)
        return self.fold(torch.cat([code[..., None].expand(-1, -1, 48), grid], 1))


class Dense(nn.Module):
    """It has a hidden layer that is narrower than the code."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(12, 6), nn.ReLU(), nn.Linear(6, 144))

    def forward(self, code):
        return self.layers(code).view(-1, 3, 48)


class Autoencoder(nn.Module):
    def __init__(self, decoder):
        super().__init__()
        self.enc, self.dec = Encoder(), decoder()

    def forward(self, x):
        return self.dec(self.enc(x))
