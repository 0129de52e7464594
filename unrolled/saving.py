"""Networks in files. Nothing here unpickles code."""

import json
import os
import pickle
import zipfile
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from .cur import PaperRobustCURNet, RobustCURNet
from .network import Network
from .ring import PaperTensorRingTVNet, TensorRingTVNet

FORMAT = 1
KEY = "torch_lrmod"  # under which a file keeps its network's description
SHIPPED = {path.stem: path for path in Path(__file__).with_name("weights").glob("*.safetensors")}

_NETWORKS: dict[str, Any] = {
    "RobustCURNet": RobustCURNet,
    "RobustCURNet.paper": PaperRobustCURNet,
    "TensorRingTVNet": TensorRingTVNet,
    "TensorRingTVNet.paper": PaperTensorRingTVNet,
}
_FREE_OPTIONS = (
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


def describe(network: Network) -> str:
    """All that a file needs beside the weights, as JSON."""
    name = next(name for name, kind in _NETWORKS.items() if isinstance(network, kind))
    trained_on = sorted(network.trained_on)
    return json.dumps(
        {"format": FORMAT, "network": name, "config": network.config, "trained_on": trained_on}
    )


def save(network: Network, path: str | os.PathLike[str]) -> None:
    """Write a network as safetensors, with its config and the names of its training videos."""
    tensors = {name: value.contiguous() for name, value in network.state_dict().items()}
    partial = Path(f"{path}.partial")
    partial.write_bytes(safetensors.torch.save(tensors, {KEY: describe(network)}))
    partial.replace(path)


def load(source: str | os.PathLike[str], **options: Any) -> Network:
    """A network, frozen and on the CPU. ``requires_grad_()`` frees it.

    Args:
        source: a file from :func:`save`, a checkpoint from training, or the name of shipped
            weights: ``cur-prox``, ``cur-scalars``, ``ring-prox`` or ``ring-scalars``.
        options: those that leave the weights as they are, such as ``caution`` or ``align``.
    """
    for name in options.keys() - _FREE_OPTIONS:
        raise ValueError(f"{name}: the weights fix this; you can set {', '.join(_FREE_OPTIONS)}")
    path = SHIPPED.get(str(source), Path(source))
    text, tensors = _read(path)
    description = json.loads(text)
    if description["format"] > FORMAT:
        raise ValueError(
            f"{path}: it has format {description['format']}, and this version of torch_lrmod "
            f"reads up to {FORMAT}; upgrade the package"
        )
    try:
        with torch.random.fork_rng(devices=[]):  # a prox draws the weights that it starts with
            network: Network = _NETWORKS[description["network"]](**description["config"] | options)
    except TypeError as error:
        raise ValueError(f"{path}: its network does not take these options ({error})") from error
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise ValueError(f"{path}: its weights do not fit its config ({error})") from error
    network.trained_on = tuple(description["trained_on"])
    return network.requires_grad_(False).eval()


def _read(path: Path) -> tuple[str, dict[str, Tensor]]:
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
