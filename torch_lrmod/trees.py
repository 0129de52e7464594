"""Applying one function to every tensor of a state."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map


def map_tensors[Tree](function: Callable[..., Tensor], first: Tree, *others: Tree) -> Tree:
    """Map over nested tuples of the same form. What is not a tensor is kept from the first."""

    def at_leaf(leaf: Any, *peers: Any) -> Any:
        return function(leaf, *peers) if isinstance(leaf, Tensor) else leaf

    return tree_map(at_leaf, first, *others)


def leaves(tree: object) -> list[Tensor]:
    """The tensors in nested tuples."""
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]
