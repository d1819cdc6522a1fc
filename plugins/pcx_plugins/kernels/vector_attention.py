"""The layer of Zhao, Jiang, Jia, Torr and Koltun, "Point Transformer" (ICCV 2021)."""

from torch import Tensor, nn

from pcx_plugins.kernels.perceptron import hidden_width, perceptron


class VectorAttention(nn.Module):
    """Point Transformer: each channel attends to the neighbours by itself (H. Zhao et al. 2021)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.phi, self.psi, self.alpha = (nn.Linear(inputs, outputs) for _ in range(3))
        self.theta = perceptron(3, hidden_width(outputs), outputs)
        self.gamma = perceptron(outputs, hidden_width(outputs), outputs)

    def per_point(self, x: Tensor, p: Tensor) -> dict[str, Tensor]:
        return {"query": self.phi(x), "key": self.psi(x), "value": self.alpha(x)}

    def forward(
        self, query_i: Tensor, key_j: Tensor, value_j: Tensor, p_i: Tensor, p_j: Tensor
    ) -> Tensor:
        """Σ_j softmax(γ(φ(x_i) − ψ(x_j) + δ)) ⊙ (α(x_j) + δ), with δ = θ(p_i − p_j)."""
        delta: Tensor = self.theta(p_i - p_j)
        attention: Tensor = self.gamma(query_i - key_j + delta).softmax(-2)
        return (attention * (value_j + delta)).sum(-2)
