"""Take each part out of the solvers in turn, and print what it was worth.

    python benchmarks/ablation.py --data FOLDER [--networks]

The figures are F for objects and Pd at Fa = 1e-5 for targets, on plain and on disturbed video.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch_lrmod.training.data import SBI, UCSD, CDnet, Drone
from torch_lrmod.training.data.recording import Recording
from torch_lrmod.training.evaluation import HEADLINES, judge, summarise
from torch_lrmod.training.report import table
from torch_lrmod.unrolled import RobustCURNet, TensorRingTVNet
from torchvision.transforms.v2.functional import gaussian_blur

from torch_lrmod import RobustCUR, Solver, TensorRingTV

Disturbance = Callable[[Tensor, Tensor], Tensor]  # of frames (B, C, T, H, W) and their numbers


def lamps(video: Tensor, time: Tensor) -> Tensor:
    """A glow that swells and fades, and the stripes of a blind that is opened and shut."""
    down, across = (torch.linspace(0, 1, n) for n in video.shape[-2:])
    down, time = down[:, None], time[:, None, None]
    glow = (-12 * ((across - 0.65) ** 2 + (down - 0.6) ** 2)).exp() * (time / 11).sin()
    stripes = (across < 0.4) * ((8 * down + across) % 1 < 0.6) * (time % 53 > 30)
    return video * (0.75 + 0.25 * (glow + stripes))


def defocus(video: Tensor, _: Tensor) -> Tensor:
    """Grey and soft, as a thermal camera sees."""
    return gaussian_blur(video.mean(1, keepdim=True), [13, 13], [2.0, 2.0])


@dataclass
class Disturbed(Recording):
    disturbance: Disturbance | None = None
    limit: int | None = None  # of frames

    def runs(self) -> Iterator[Tensor]:
        frames = (frame for run in super().runs() for frame in run.split(1, 2))
        for number, frame in enumerate(islice(frames, self.limit)):
            if self.disturbance is not None:
                frame = self.disturbance(frame.float(), torch.tensor([number]))
            yield frame.clamp(0, 255).round().byte()


class Without(nn.Module):
    """Stands in for a step, and returns what a function makes of its first argument."""

    def __init__(self, result: Callable[[Any], Any]) -> None:
        super().__init__()
        self.result = result

    def forward(self, first: Any, *_: Any, **__: Any) -> Any:
        return self.result(first)


_NO_UPDATE, _NO_SPARSE = Without(lambda model: model), Without(torch.zeros_like)
STEPS = {
    TensorRingTV: {
        "the ring's update": ("update", _NO_UPDATE),
        "the l½ shrink": ("sparse", _NO_SPARSE),
        "total variation": ("smooth", Without(lambda x: (x, None))),
    },
    RobustCUR: {
        "the low-rank update": ("update", _NO_UPDATE),
        "the reweighted shrink": ("shrink", _NO_SPARSE),
    },
}


def classic_variants(kind: Callable[..., Solver]) -> Iterator[tuple[str, Solver]]:
    yield "nothing", kind()
    for name, (attribute, stand_in) in STEPS[kind].items():
        solver = kind()
        setattr(solver.loop.iteration, attribute, stand_in)
        yield name, solver
    yield "all stages but the first", kind(iterations=1)


def network_variants(kind: Any) -> Iterator[tuple[str, Solver]]:
    """None is trained anew, so each shows what the shipped weights rely on."""
    yield "nothing", (network := kind.pretrained())
    for stages in range(network.config["stages"] - 1, 0, -1):
        with network.cut_to(stages):
            yield f"the stages after stage {stages}", network

    def frames_only(prox: Any, frames: Tensor, cues: Tensor, score: Tensor, final: bool = True):
        return prox(cues, score) if final else score

    network.consult = frames_only
    yield "the prox in the refit", network
    network = kind.pretrained()
    network.loop.iteration.update = _NO_UPDATE
    yield "the low-rank update", network
    network = kind.pretrained()
    untrained = kind(**network.config).state_dict().items()
    network.load_state_dict({k: x for k, x in untrained if k.endswith(".log")}, strict=False)
    yield "the learned λ and step sizes", network


def figure(solver: Solver, videos: list[Recording], device: torch.device, **changes: Any) -> str:
    if any(changes.values()):
        videos = [
            Disturbed(**{field.name: getattr(one, field.name) for field in fields(one)}, **changes)
            for one in videos
        ]
    verdicts = [judge(solver.to(device), video, device) for video in videos]
    return f"{summarise(verdicts)['all'][HEADLINES[verdicts[0].task][0]]:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="holds the public sets")
    parser.add_argument("--networks", action="store_true", help="and not the classic solvers")
    parser.add_argument("--only", choices=("objects", "targets"), help="one of the two tables")
    parser.add_argument("--videos", type=int, help="at most so many of each set")
    parser.add_argument("--frames", type=int, help="at most so many of each video")
    parser.add_argument("--device", type=torch.device, default="cpu")
    options = parser.parse_args()

    score = partial(figure, device=options.device, limit=options.frames)
    cdnet, drone = CDnet(options.data / "cdnet"), Drone(options.data / "drone")
    if options.networks:
        board, ucsd = SBI(options.data / "sbi", val=["Board"]), UCSD(options.data / "ucsd")
        objects = {"Board": (board, None), "UCSD": (ucsd, None), "CDnet, lamps": (cdnet, lamps)}
        targets = {"Drone": (drone, None), "Drone, lamps": (drone, lamps)}
        variants, kinds = network_variants, (TensorRingTVNet, RobustCURNet)
    else:
        objects = {"CDnet": (cdnet, None), "lamps": (cdnet, lamps), "defocused": (cdnet, defocus)}
        targets = {"Drone": (drone, None), "lamps": (drone, lamps)}
        variants, kinds = classic_variants, (TensorRingTV, RobustCUR)
    for task, kind, columns in zip(("objects", "targets"), kinds, (objects, targets), strict=True):
        if options.only not in (None, task):
            continue
        sets = [(data.recordings("val")[: options.videos], x) for data, x in columns.values()]
        rows = (
            [without, *(score(solver, v, disturbance=x) for v, x in sets)]
            for without, solver in variants(kind)
        )
        print(table([f"{task}, without", *columns], rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
