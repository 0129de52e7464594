"""Applying one function to every tensor of a state."""

from collections.abc import Callable
from typing import Any, TypeVar

from torch import Tensor

Tree = TypeVar("Tree")


def map_tensors(function: Callable[..., Tensor], first: Tree, *others: Tree) -> Tree:
    """Map over nested tuples of the same form. What is not a tensor is kept from the first."""
    node: Any = first
    if isinstance(node, Tensor):
        node = function(node, *others)
    elif isinstance(node, tuple):
        children = [map_tensors(function, *items) for items in zip(node, *others, strict=True)]
        node = type(node)(*children) if hasattr(node, "_fields") else tuple(children)
    return node


def leaves(tree: object) -> list[Tensor]:
    """The tensors in nested tuples."""
    if isinstance(tree, tuple):
        return [leaf for item in tree for leaf in leaves(item)]
    return [tree] if isinstance(tree, Tensor) else []
