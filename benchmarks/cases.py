"""What is timed. Each case is given a clip, prepares, and returns the call to time."""

import math
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from footage import Footage, as_pictures, encode
from timing import Call
from torch import Tensor
from torch_lrmod.unrolled import RobustCURNet, TensorRingTVNet

import torch_lrmod as lrmod

Prepare = Callable[[Tensor], Call]

_SOLVERS = {
    "RobustCUR()": lrmod.RobustCUR,
    "RobustCUR.paper()": lrmod.RobustCUR.paper,
    "RobustCURNet()": RobustCURNet,
    "RobustCURNet.pretrained()": RobustCURNet.pretrained,
    "TensorRingTV()": lrmod.TensorRingTV,
    "TensorRingTVNet()": TensorRingTVNet,
    "TensorRingTVNet.pretrained()": TensorRingTVNet.pretrained,
}
_SWEEPS = 10


class Case(NamedTuple):
    name: str
    prepare: Prepare
    footage: Footage | None = None  # if not its group's
    once: bool = False  # it takes many seconds
    compiled: bool = False
    gpu: bool = False  # it runs nowhere else


class Group(NamedTuple):
    title: str
    footage: Footage
    cases: list[Case]  # the first is the yardstick


def solver(name: str, compiled: bool = False, footage: Footage | None = None) -> Case:
    def prepare(video: Tensor) -> Call:
        model = _SOLVERS[name]().to(video.device)
        if compiled:
            model.compile()
        return partial(model, video)

    notes = [*([str(footage)] if footage else []), *(["compiled"] if compiled else [])]
    return Case(", ".join([f"`{name}`", *notes]), prepare, footage, compiled=compiled)


def each_way(names: list[str], align: bool) -> list[Case]:
    return [
        case for name in names for case in (solver(name), solver(name, True), *graphed(name, align))
    ]


def graphed(name: str, align: bool) -> list[Case]:
    """A GPU's time is then that of its kernels, and not of launching them."""

    def prepare(video: Tensor, compiled: bool) -> Call:
        model = _SOLVERS[name](align=align).to(video.device)
        if compiled:
            model.compile()
        model(video)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            result = model(video)
        return lambda: (graph.replay(), model, result)  # which keeps those two alive

    title = f"`{name[:-1]}align={align})`, as a CUDA graph"
    return [
        Case(f"{title}{note}", partial(prepare, compiled=bool(note)), compiled=bool(note), gpu=True)
        for note in ("", ", compiled")
    ]


def stream(name: str, like: Footage) -> Case:
    def prepare(video: Tensor) -> Call:
        frames = lrmod.Stream(_SOLVERS[name]().to(video.device))
        return lambda: ([frames.push(frame) for frame in video.split(1, 2)], frames.flush())

    return Case(f"`Stream({name})`, 250 frames one by one", prepare, like._replace(length=250))


def one_at_a_time(video: Tensor) -> Call:
    model = lrmod.RobustCUR().to(video.device)
    return lambda: [model(clip) for clip in video.split(1)]


def training(name: str) -> list[Case]:
    def prepare(video: Tensor, gradients: bool, backward: bool) -> Call:
        network = _SOLVERS[name]().to(video.device).requires_grad_(gradients)
        return lambda: network(video).score.sum().backward() if backward else network(video)

    return [
        Case(f"`{name}`, forward", partial(prepare, gradients=True, backward=False)),
        Case("forward and backward", partial(prepare, gradients=True, backward=True)),
        Case("forward, frozen", partial(prepare, gradients=False, backward=False)),
    ]


def simulator(task: str) -> Case:
    def prepare(video: Tensor) -> Call:
        from torch_lrmod.training import Simulator

        torch.set_num_threads(1)  # as in a data loader's worker
        draw = partial(Simulator(task).draw, video.shape[2], video.shape[3:])
        return lambda: [draw() for _ in video]

    return Case("the simulator, one core", prepare)


def median(video: Tensor) -> Call:
    return lambda: video - video.median(2, keepdim=True).values


def opencv(name: str) -> Case:
    def prepare(video: Tensor) -> Call:
        import cv2

        pictures = as_pictures(video).numpy()

        def subtract() -> None:
            subtractor = getattr(cv2, f"createBackgroundSubtractor{name}")()
            for picture in pictures:
                cv2.medianBlur(subtractor.apply(picture), 5)

        return subtract

    return Case(f"OpenCV {name}, 5x5 median (CPU)", prepare)


def pyrpca(video: Tensor) -> Call:
    from pyrpca import rpca_pcp_ialm

    matrix = (video[0, 0] / 255).flatten(1).T.double().cpu().numpy()
    return partial(rpca_pcp_ialm, matrix, 1 / math.sqrt(max(matrix.shape)), verbose=False)


def tensorly(name: str, **options: object) -> Prepare:
    def prepare(video: Tensor) -> Call:
        import tensorly.decomposition

        tensorly.set_backend("pytorch")
        return partial(getattr(tensorly.decomposition, name), video[0, 0] / 255, **options)

    return prepare


def ring_sweeps(video: Tensor) -> Call:
    clip = video[0] / 255

    def sweep() -> None:
        cores = lrmod.functional.ring_start(clip, (10, 10, 10))
        for _ in range(_SWEEPS):
            cores = lrmod.functional.ring_sweep(clip, cores, cores, 1e-6)

    return sweep


def command(*words: str) -> Case:
    def prepare(video: Tensor) -> Call:
        folder = Path(tempfile.mkdtemp())
        encode(video, folder / "in.mp4")
        line = [*words, folder / "in.mp4", "-o", folder / "out", "--device", str(video.device)]
        line = [sys.executable, "-m", "torch_lrmod", *line]
        return partial(subprocess.run, line, check=True, stdout=subprocess.DEVNULL)

    return Case(f"`lrmod {' '.join(words)}`", prepare, once=True)


def sizes(name: str, like: Footage) -> list[Case]:
    shapes = [
        (100, (128, 128)),
        (50, like.size),
        (1000, like.size),
        (73, (371, 533)),
        (50, (1080, 1920)),
    ]
    others = [like._replace(length=length, size=size) for length, size in shapes]
    return [*(solver(name, footage=other) for other in others), solver(name, True, others[3])]


_STILL, _PANNING = Footage("still"), Footage("panning")
_OBJECTS, _SHAKING = Footage("objects", size=(240, 320)), Footage("shaking", size=(240, 320))
_MEDIAN = Case("`x - x.median(0).values`", median)
_CURS = ["RobustCUR()", "RobustCURNet.pretrained()"]
_RINGS = ["TensorRingTV()", "TensorRingTVNet.pretrained()"]
_ALS = {"rank": 10, "ls_solve": "normal_eq", "n_iter_max": _SWEEPS, "tol": 0}
_CROPS = {"length": 40, "size": (160, 192), "clips": 2}  # the default training batch

GROUPS = {
    "still": Group(
        "small targets, still camera",
        _STILL,
        [_MEDIAN, *each_way(_CURS, False), stream("RobustCUR()", _STILL)],
    ),
    "panning": Group("small targets, panning camera", _PANNING, [_MEDIAN, *each_way(_CURS, True)]),
    "objects": Group(
        "moving objects, still camera",
        _OBJECTS,
        [
            opencv("MOG2"),
            opencv("KNN"),
            *each_way(_RINGS, False),
            stream("TensorRingTV()", _OBJECTS),
        ],
    ),
    "water": Group(
        "moving objects, on water",
        _OBJECTS._replace(kind="water"),
        [opencv("MOG2"), *each_way(_RINGS[:1], False)],
    ),
    "shaking": Group(
        "moving objects, shaking camera", _SHAKING, [opencv("MOG2"), *each_way(_RINGS[:1], True)]
    ),
    "pca": Group(
        "robust PCA",
        _STILL,
        [
            solver("RobustCUR.paper()"),
            solver("RobustCUR.paper()", compiled=True),
            Case("`pyrpca` (CPU)", pyrpca, once=True),
            Case(
                "`tensorly` `robust_pca`, 20 iterations",
                tensorly("robust_pca", n_iter_max=20, verbose=0),
                once=True,
            ),
        ],
    ),
    "sweeps": Group(
        "ten rank-10 ring sweeps",
        _STILL,
        [
            Case("`ring_sweep`", ring_sweeps),
            Case(
                "`tensorly` `tensor_ring_als`, normal equations",
                tensorly("tensor_ring_als", **_ALS),
            ),
        ],
    ),
    "sizes-cur": Group(
        "other sizes, against the median at each", _STILL, [_MEDIAN, *sizes("RobustCUR()", _STILL)]
    ),
    "sizes-ring": Group(
        "other sizes, against MOG2 at each",
        _OBJECTS,
        [opencv("MOG2"), *sizes("TensorRingTV()", _OBJECTS)],
    ),
    "batch": Group(
        "eight clips",
        Footage("still", 50, (128, 128), clips=8),
        [
            Case("`RobustCUR()`, one at a time", one_at_a_time),
            solver("RobustCUR()")._replace(name="as a batch"),
        ],
    ),
    "train-cur": Group(
        "training on two clips",
        _STILL._replace(**_CROPS),
        [*training("RobustCURNet()"), simulator("targets")],
    ),
    "train-ring": Group(
        "training on two clips",
        _OBJECTS._replace(**_CROPS),
        [*training("TensorRingTVNet()"), simulator("objects")],
    ),
    "detect": Group(
        "from H.264 to masks",
        Footage("still", 600, (512, 640)),
        [command("detect"), command("detect", "--model", "classic")],
    ),
    "segment": Group(
        "from H.264 to masks",
        Footage("objects", 600, (512, 640)),
        [command("segment"), command("segment", "--model", "classic")],
    ),
}
