"""DiT*: a DiT block whose self-attention is replaced by masked cross-attention."""

from torch import Tensor, nn
from torch.nn import functional as F

from se3flow_ros.flow.pointnet import mlp


class CrossBlock(nn.Module):
    """Pose tokens query observation tokens, whose keys and values all hypotheses share."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.merge = nn.Linear(width, width)
        self.feed = mlp(width, 2 * width, width)
        self.modulation = nn.Linear(width, 4 * width)
        nn.init.zeros_(self.modulation.weight)
        nn.init.zeros_(self.modulation.bias)

    def remember(self, observed: Tensor) -> Tensor:
        """Keys and values (2, B, heads, N, C) of observation tokens (B, N, width)."""
        return self.key_value(observed).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def forward(self, tokens: Tensor, state: Tensor, memory: Tensor, attend: Tensor) -> Tensor:
        """Update `tokens` (B, K, 3, width) under `state` (B, K, width).

        `attend` (B, N) is false for observation tokens that must have no effect.
        """
        scale_a, shift_a, scale_b, shift_b = self.modulation(state)[:, :, None].chunk(4, -1)
        width = tokens.shape[-1:]
        queries = self.query(F.layer_norm(tokens, width) * (1 + scale_a) + shift_a)
        queries = queries.flatten(1, 2).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        answers = F.scaled_dot_product_attention(
            queries, memory[0], memory[1], attn_mask=attend[:, None, None]
        )
        tokens = tokens + self.merge(answers.transpose(1, 2).reshape(tokens.shape))
        return tokens + self.feed(F.layer_norm(tokens, width) * (1 + scale_b) + shift_b)
