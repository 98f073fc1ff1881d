"""A small convolutional encoder of point maps. It learns an object's colours in minutes."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.replay import constant

CELL = 8
"""Pixels along the square that one token stands for."""


class Convolution(nn.Module):
    """Its kernel is kept as a matrix, which Muon needs, in channels-last order."""

    def __init__(self, inputs: int, outputs: int, side: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.shape, self.stride = (outputs, side, side, inputs), stride
        self.kernel = nn.Parameter(torch.randn(self.shape).flatten(1) * (2 / inputs) ** 0.5 / side)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, image: Tensor) -> Tensor:
        """(B, outputs, H / stride, W / stride)."""
        kernel = self.kernel.view(self.shape).permute(0, 3, 1, 2)
        padding = (self.shape[1] - self.stride + 1) // 2
        return F.conv2d(image, kernel, self.bias, self.stride, padding).relu_()


class ConvNet(nn.Module):
    """Turns a point map into tokens that each know the whole map."""

    def __init__(self, config: FlowConfig) -> None:
        super().__init__()
        self.size, self.masked, width = config.map_size, config.masked, config.width
        self.stem = nn.Sequential(
            Convolution(8, width // 4, 4, 2), Convolution(width // 4, width // 2, 3, 2)
        )
        self.fine = Convolution(width // 2, width // 2)
        self.down = Convolution(width // 2, width, 3, 2)
        self.middle = Convolution(width, width)
        self.coarse = Convolution(width, width, 3, 2)
        cells = self.size // CELL
        self.whole = nn.Sequential(
            nn.Linear(width * (cells // 2) ** 2, 2 * width),
            nn.LayerNorm(2 * width),
            nn.GELU(),
            nn.Linear(2 * width, 2 * width),
            nn.GELU(),
        )
        self.steer = nn.Linear(2 * width, 4 * width)
        self.place = nn.Linear(3, width)
        self.widen = nn.Linear(width, 2 * width)
        self.narrow = nn.Linear(2 * width, width)
        self.norm = nn.LayerNorm(width)

    def forward(
        self, points: Tensor, colours: Tensor, coverage: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Token positions (B, M, 3), tokens (B, M, width) and their coverage (B, M, 2)."""
        mask, known = coverage.split(1, -1)
        sums = self._image(torch.cat([points * (known + 1e-4), coverage], -1))
        positions, shares = F.avg_pool2d(sums, CELL).flatten(2).mT.split([3, 2], -1)
        positions = positions / (shares[..., 1:] + 1e-4)
        brightness = (colours * mask).mean((1, 2), keepdim=True) / (mask.mean(1, True) + 1e-6)
        colours = 2 * (colours - brightness) / (brightness + 0.1)
        shape = points * constant((4, 4, 10), points) * mask
        inputs = [colours * mask if self.masked else colours, shape, coverage]
        image = self.stem(self._image(torch.cat(inputs, -1)))
        image = self.down(image + self.fine(image))
        image = image + self.middle(image)
        whole = self.whole(self.coarse(image).permute(0, 2, 3, 1).flatten(1))
        scale, shift = self.steer(whole)[:, None].chunk(2, -1)
        tokens = image.flatten(2).mT + self.place(8 * positions)
        tokens = tokens + self.narrow(F.gelu(self.widen(tokens) * (1 + scale) + shift))
        return positions, self.norm(tokens.float()), shares

    def _image(self, rows: Tensor) -> Tensor:
        return rows.unflatten(1, (self.size, self.size)).permute(0, 3, 1, 2)
