"""A user's autoencoder is analysed on its own code."""

import numpy as np
import pytest
import torch

import pcx
from library_networks import Autoencoder, Dense, Folding

ANALYSES = [
    *("reconstruction", "projection", "clustering", "probe", "transfer"),
    *("occupancy", "traversal", "ranking", "dissection"),
]


class ReturnsMore(Autoencoder):
    def forward(self, x):
        return self.dec(code := self.enc(x)), x.mean(2), 2 * code


class NoForward(Autoencoder):
    forward = torch.nn.Module.forward


@pytest.mark.parametrize(
    ("kind", "decoder", "options"),
    [
        (Autoencoder, Dense, {"task": "autoencoder"}),
        (Autoencoder, Folding, {"task": "autoencoder"}),
        (ReturnsMore, Dense, {"task": "autoencoder"}),
        (NoForward, Folding, {"encoder": "enc", "decoder": "dec"}),
    ],
)
def test_every_analysis_gets_the_code(kind, decoder, options):
    net, data = kind(decoder), pcx.load_data("cars", limit=14, points=64)
    model, codes = pcx.wrap(net, **options), torch.randn(1, 12)
    torch.testing.assert_close(model.decode(codes), net.dec(codes).mT)
    results = pcx.interpret(
        model, data, ANALYSES, options={"occupancy": {"size": 8}}, allow_unusual_input=True
    )
    assert not results.failures
    expected = net.enc(data.batch(range(14)).points.mT).detach()
    np.testing.assert_allclose(results["clustering"].arrays["codes"], expected, atol=1e-6)


def test_a_decoder_that_also_sees_the_input_is_not_offered():
    class Skipping(Autoencoder):
        def forward(self, x):
            return self.dec(self.enc(x)) + x.std(2, keepdim=True) + x[..., :1]

    model = pcx.wrap(Skipping(Dense), task="autoencoder")
    with pytest.raises(pcx.PcxError, match="depends only on its code"):
        pcx.interpret(model, "cars", "traversal")
