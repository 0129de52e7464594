"""Configs that were written when a prox had ``restraint``, which is how they are known."""

import json
from pathlib import Path
from typing import Any

import yaml

from ..unrolled import saving

_MODULE = "torch_lrmod.unrolled.format1.networks"
_FILTERED = {"RobustCURNet": "FilteredCURNet", "TensorRingTVNet": "FilteredRingNet"}


def migrate_config(argument: str) -> str:
    """The name of a config or, if that is of format 1, its text as it would now be written."""
    try:
        config = yaml.safe_load(Path(argument).read_bytes())
        network = config["model"]["network"]
        filtered, arguments = _FILTERED[network["class_path"].split(".")[-1]], network["init_args"]
        restraint = arguments.pop("restraint")
    except OSError, yaml.YAMLError, LookupError, TypeError, AttributeError:
        return argument  # whatever is wrong with it, the parser will say
    if arguments.get("prox"):
        network["class_path"], arguments["restraint"] = f"{_MODULE}.{filtered}", restraint
    return json.dumps(config)


def migrate_weights(model: Any, checkpoint: str | None) -> None:
    """In such a config, the name of a shipped prox meant that of format 1."""
    if model.weights not in saving.SHIPPED or not model.weights.endswith("-prox"):
        return
    if checkpoint is not None and saving.read(Path(checkpoint))[0]["network"].endswith(".format1"):
        model.weights = checkpoint
    elif model.network is not None and model.network.class_path.startswith(_MODULE):
        model.network = None  # to fine-tune the shipped network, as it now is
