"""The operators: pure, batched and differentiable functions of tensors."""

from .cur import cur_merge, sample_evenly, sample_scattered
from .linalg import singular_value_shrink, solve_gram
from .nct import PatchGroups, match_patches, nct, nct_inverse
from .ring import ring_contract, ring_start, ring_sweep, shrink_unfolding
from .shrink import half_shrink, reweighted_shrink, soft_shrink
from .subspace import project, scaled_gradient_step
from .tv import tv_prox

__all__ = [
    "PatchGroups",
    "cur_merge",
    "half_shrink",
    "match_patches",
    "nct",
    "nct_inverse",
    "project",
    "reweighted_shrink",
    "ring_contract",
    "ring_start",
    "ring_sweep",
    "sample_evenly",
    "sample_scattered",
    "scaled_gradient_step",
    "shrink_unfolding",
    "singular_value_shrink",
    "soft_shrink",
    "solve_gram",
    "tv_prox",
]
