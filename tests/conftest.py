import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings
from torch_lrmod.unrolled import RobustCURNet, TensorRingTVNet

from torch_lrmod import RobustCUR, TensorRingTV

settings.register_profile(
    "quick",
    max_examples=20,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")

# Two test processes with several threads each would spend their time waiting on one another.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"

DEFAULTS = {"cur": RobustCUR, "ring": TensorRingTV}
PAPERS = {
    "cur-paper": RobustCUR.paper,
    "ring-paper": TensorRingTV.paper,
}


def _trained(kind):
    def make(**options):
        shipped = kind.pretrained()
        network = type(shipped)(**shipped.config | options)
        network.load_state_dict(shipped.state_dict())
        return network.requires_grad_(False)

    return make


TRAINED = {"cur-net": _trained(RobustCURNet), "ring-net": _trained(TensorRingTVNet)}


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    return torch.device(request.param)


@pytest.fixture(params=DEFAULTS)
def make_default(request):
    return DEFAULTS[request.param]


@pytest.fixture(params=DEFAULTS | TRAINED)
def make_practical(request):
    """Those that model the noise and follow the camera."""
    return (DEFAULTS | TRAINED)[request.param]


@pytest.fixture(params=DEFAULTS | PAPERS | TRAINED)
def make_solver(request):
    return (DEFAULTS | PAPERS | TRAINED)[request.param]


@pytest.fixture
def data():
    if "LRMOD_DATA" not in os.environ:
        pytest.skip("set LRMOD_DATA to a folder of labelled video")
    return Path(os.environ["LRMOD_DATA"])
