"""Vector neurons (Deng et al. 2021). Features are (..., 3, C): C vectors that turn together."""

from torch import Tensor, nn


class VectorLayer(nn.Module):
    """A mix of the input vectors, each bent back towards a learned half-space (leaky ReLU)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.mix = nn.Linear(inputs, 2 * outputs, bias=False)
        nn.init.normal_(self.mix.weight, std=1.1 * inputs**-0.5)

    def forward(self, vectors: Tensor) -> Tensor:
        """(..., 3, inputs) to (..., 3, outputs)."""
        return rectify(self.mix(vectors))


def rectify(mixed: Tensor) -> Tensor:
    """The leaky ReLU of the first half of the vectors, against the second half as directions."""
    values, directions = mixed.chunk(2, -1)
    against = (values * directions).sum(-2, keepdim=True).clamp(max=0)
    return values - 0.8 * against / (directions.square().sum(-2, keepdim=True) + 1e-6) * directions
