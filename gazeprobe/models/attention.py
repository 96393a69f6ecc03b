"""Cross-modality attention (Zhang et al., "Can Gaze Inform Egocentric Action Recognition?", 2022)."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import nn

from gazeprobe.errors import GazeprobeError, require_choice

AGGREGATES = ("sum", "concat")


class CrossModalityAttention(nn.Module):
    """Maps a list of (B, cᵢ, T, H, W) tensors to a list of the same shapes. Freshly made, it is the exact identity.

    With F̃ the sum or concatenation of all modalities, modality i becomes
    ``Fᵢ + φᵢ(softmax(gᵢ(F̃) hᵢ(F̃)ᵀ) fᵢ(Fᵢ))`` (equations 1 to 6), over all T·H·W positions. The paper does not give
    the widths of g, h and f; they are cᵢ / 2, as in the Non-local block.

    Args:
        channels: Each modality's channels.
        aggregate: ``sum``, which needs equal channels, or ``concat``.
        pool_keys: Keys and values read a 1×2×2 max-pooled input.
        scale_scores: Divide the scores by the square root of their width.
        batch_norm: Put a batch norm before the residual sum.
    """

    def __init__(
        self,
        channels: Sequence[int],
        aggregate: str = "sum",
        *,
        pool_keys: bool = False,
        scale_scores: bool = False,
        batch_norm: bool = False,
    ) -> None:
        super().__init__()
        require_choice("aggregate", aggregate, AGGREGATES)
        if not channels or (aggregate == "sum" and len(set(channels)) > 1):
            raise GazeprobeError(f"A sum needs modalities with equal channels; got {list(channels)}. Use 'concat'.")
        self.aggregate, self.pool_keys, self.scale_scores = aggregate, pool_keys, scale_scores
        joint = channels[0] if aggregate == "sum" else sum(channels)
        self.modalities = nn.ModuleList(_Projections(joint, own, batch_norm) for own in channels)

    @classmethod
    def non_local(cls, channels: int) -> Self:
        """The Non-local block (Wang et al., 2018): the case of one modality, with all three options on."""
        return cls([channels], pool_keys=True, scale_scores=True, batch_norm=True)

    def forward(self, features: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        if len(features) != len(self.modalities) or len({(len(one), *one.shape[2:]) for one in features}) > 1:
            raise GazeprobeError(
                f"Cross-modality attention needs {len(self.modalities)} tensors with the same batch, time and space; "
                f"got {[tuple(one.shape) for one in features]}."
            )
        joint = sum(features[1:], features[0]) if self.aggregate == "sum" else torch.cat(list(features), dim=1)
        asking, answering = _positions(joint), _positions(self._pooled(joint))
        updated = []
        for own, project in zip(features, self.modalities.children(), strict=True):
            query, key, value, out, norm = project.children()
            gathered = nn.functional.scaled_dot_product_attention(
                query(asking),
                key(answering),
                value(_positions(self._pooled(own))),
                scale=None if self.scale_scores else 1.0,
            )
            change = norm(out(gathered).flatten(0, 2))
            updated.append(own + change.view(len(own), *own.shape[2:], -1).movedim(-1, 1))
        return updated

    def _pooled(self, features: torch.Tensor) -> torch.Tensor:
        return nn.functional.max_pool3d(features, (1, 2, 2)) if self.pool_keys else features


def _positions(features: torch.Tensor) -> torch.Tensor:
    """(B, C, T, H, W) to (B, 1 head, T·H·W, C)."""
    return features.movedim(1, -1).flatten(1, 3).unsqueeze(1)


class _Projections(nn.Module):
    def __init__(self, joint: int, own: int, batch_norm: bool) -> None:
        super().__init__()
        inner = max(1, own // 2)
        self.query, self.key, self.value = nn.Linear(joint, inner), nn.Linear(joint, inner), nn.Linear(own, inner)
        self.out = nn.Linear(inner, own)
        self.norm = nn.BatchNorm1d(own) if batch_norm else nn.Identity()
        if not self.out.weight.is_meta:
            for linear in (self.query, self.key, self.value, self.out):
                nn.init.normal_(linear.weight, std=0.01)
                nn.init.zeros_(linear.bias)
            # The last scale on the way to the sum is zero, so the block starts as the identity.
            nn.init.zeros_(self.norm.weight if isinstance(self.norm, nn.BatchNorm1d) else self.out.weight)
