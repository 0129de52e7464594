"""Networks in files. Nothing here unpickles code."""

import json
import os
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ..files import write_whole
from .network import Network
from .settings import FREE_OPTIONS, Settings, build, current_settings

FORMAT = 2
KEY = "torch_lrmod"  # under which a file keeps its network's description
SHIPPED = {path.stem: path for path in Path(__file__).with_name("weights").glob("*.safetensors")}

Weights = Literal["prox", "scalars"]

_NETWORKS: dict[str, Any] = {}


def saved_as[Kind: type[Network]](name: str) -> Callable[[Kind], Kind]:
    """Give a class of network the name that files know it by."""
    return lambda kind: _NETWORKS.setdefault(name, kind)


def alterations(network: Network) -> list[str]:
    """What a file cannot hold of this network, such as a replaced step."""
    return _settings(network)[1].alterations


def describe(network: Network) -> str:
    """All that a file needs beside the weights, as JSON."""
    name, (config, _, altered) = _settings(network)
    description = {"format": FORMAT, "network": name, "config": config}
    description |= {"trained_on": sorted(network.trained_on)}
    return json.dumps(description | ({"altered": altered} if altered else {}), default=float)


def save(network: Network, path: str | os.PathLike[str]) -> None:
    """Write a network as it now is, as safetensors, with its config and its training videos' names.

    One with a replaced step, or of a subclass, is refused: keep its ``state_dict()`` instead.
    """
    _, (_, twin, altered) = _settings(network)
    if altered:
        raise ValueError(
            f"network: a file cannot hold {', '.join(altered)}; keep its state_dict() instead"
        )
    state = network.state_dict()
    tensors = {name: state[name].contiguous().clone() for name in twin.state_dict()}
    _check_finite("network", tensors)
    write_whole(Path(path), safetensors.torch.save(tensors, {KEY: describe(network)}))


def _settings(network: Network) -> tuple[str, Settings]:
    names = {kind: name for name, kind in _NETWORKS.items()}
    name = next(names[kind] for kind in type(network).__mro__ if kind in names)
    return name, current_settings(network, _NETWORKS[name])


def load(source: str | os.PathLike[str], **options: Any) -> Network:
    """A network, frozen and on the CPU. ``requires_grad_()`` frees it.

    Args:
        source: a file from :func:`save`, a checkpoint from training, or the name of shipped
            weights: ``cur-prox``, ``cur-scalars``, ``ring-prox`` or ``ring-scalars``.
        options: those that leave the weights as they are, such as ``caution`` or ``align``.
    """
    for name in options.keys() - FREE_OPTIONS:
        raise ValueError(f"{name}: the weights fix this; you can set {', '.join(FREE_OPTIONS)}")
    path = SHIPPED.get(str(source), Path(source))
    description, tensors = read(path)
    if altered := description.get("altered"):
        raise ValueError(
            f"{path}: its network had {', '.join(altered)}; build that, and load_state_dict()"
        )
    try:
        network = build(_NETWORKS[description["network"]], description["config"] | options)
    except TypeError as error:
        raise ValueError(f"{path}: its network does not take these options ({error})") from error
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise ValueError(f"{path}: its weights do not fit its config ({error})") from error
    network.trained_on = tuple(description["trained_on"])
    return network.requires_grad_(False).eval()


def load_shipped(family: str, weights: Weights, options: dict[str, Any]) -> Any:
    if weights not in ("prox", "scalars"):
        raise ValueError(f"weights: expected 'prox' or 'scalars', got {weights!r}")
    return load(f"{family}-{weights}", **options)


def read(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """A file's description and its weights, checked."""
    text, tensors = _contents(path)
    try:
        description = json.loads(text)
        is_later = description["format"] > FORMAT
        if not is_later and not {"config", "network", "trained_on"} <= description.keys():
            raise KeyError("incomplete")
        if description["format"] == 1:
            _migrate(description)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path}: its description is damaged") from error
    if is_later:
        raise ValueError(
            f"{path}: it has format {description['format']}, and this version of torch_lrmod "
            f"reads up to {FORMAT}; upgrade the package"
        )
    _check_finite(str(path), tensors)
    return description, tensors


def _migrate(description: dict[str, Any]) -> None:
    """A prox of format 1 has a class of its own. Without a prox, ``restraint`` did nothing."""
    config = description["config"]
    if config.get("prox"):
        description["network"] += ".format1"
    else:
        config.pop("restraint", None)
    if description["network"] == "RobustCURNet.paper" and config.get("threshold") is None:
        config["threshold"] = config.get("cutoff", 0.15)  # it did not yet follow the residual


def _check_finite(source: str, tensors: dict[str, Tensor]) -> None:
    for name, values in tensors.items():
        if not values.isfinite().all():
            raise ValueError(f"{source}: {name} holds NaN or infinity; it is damaged, or diverged")


def _contents(path: Path) -> tuple[str, dict[str, Tensor]]:
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file, nor one of {', '.join(sorted(SHIPPED))}")
    try:
        if zipfile.is_zipfile(path):
            checkpoint = torch.load(path, "cpu", weights_only=True)
            state = checkpoint["state_dict"].items()
            return checkpoint[KEY], {name.removeprefix("network."): x for name, x in state}
        with safetensors.safe_open(path, "pt") as file:
            return (file.metadata() or {})[KEY], safetensors.torch.load_file(path)
    except pickle.UnpicklingError as error:
        raise ValueError(f"{path}: it holds pickled code, which is never loaded") from error
    except (safetensors.SafetensorError, RuntimeError, LookupError, TypeError) as error:
        raise ValueError(f"{path}: it is damaged, or not a network of torch_lrmod") from error
