"""The arguments that would build a network as it now is, and what none of them can express."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import nn

from .network import Network

# Those that leave the weights as they are.
FREE_OPTIONS = (
    "align",
    "caution",
    "coverage",
    "features",
    "hold",
    "polarity",
    "rank",
    "ranks",
    "restraint",
    "window",
)
_ARGUMENTS = {"iterations": "stages"} | {
    name: name
    for name in (*FREE_OPTIONS, "gate_width", "grouping", "projected", "reweighted", "tolerance")
}
_NO_SETTINGS = {"calls", "checkpointing", "compiler", "config", "trained_on", "training"}


class Settings(NamedTuple):
    config: dict[str, Any]
    twin: Network  # what that builds
    alterations: list[str]  # how the network still differs from it


def build(kind: Callable[..., Network], config: dict[str, Any]) -> Network:
    with torch.random.fork_rng(devices=[]):  # a prox draws the weights that it starts with
        return kind(**config)


def current_settings(network: Network, kind: Callable[..., Network]) -> Settings:
    config = dict(network.config)
    if "prox" in config:
        config["prox"] = network.prox is not None
    for _, name, value in _differences(network, build(kind, config)):
        if name in _ARGUMENTS:
            try:
                build(kind, config | {_ARGUMENTS[name]: value})
            except TypeError, ValueError:
                continue
            config[_ARGUMENTS[name]] = value
    twin = build(kind, config)
    alterations = [
        f"{'.'.join(filter(None, (path, name))) or 'the class'} = {value!r}"
        for path, name, value in _differences(network, twin)
    ]
    return Settings(config, twin, alterations)


def _differences(
    own: nn.Module, stock: nn.Module, path: str = ""
) -> Iterator[tuple[str, str, Any]]:
    """The path of a module, and the name and value of an attribute that is not the stock one."""
    if type(own) is not type(stock):
        yield path, "", type(own)
        return
    for name, value in vars(own).items():
        is_setting = name[0] != "_" and name not in _NO_SETTINGS and hasattr(stock, name)
        if is_setting and _plain(value) != _plain(getattr(stock, name)):
            yield path, name, value
    children, expected = (
        {k: x for k, x in m._modules.items() if x is not None} for m in (own, stock)
    )
    for name in children | expected:
        place = f"{path}.{name}" if path else name
        if name in children and name in expected:
            yield from _differences(children[name], expected[name], place)
        elif not (path == "loop.iteration" and name.isdecimal() and name in children):  # cut off
            yield place, "", type(children.get(name))


def _plain(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
