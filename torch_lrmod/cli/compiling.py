"""Whether a run waits for the compiler."""

import torch

from ..solver import Solver

# On two cores, compiling takes up to three minutes and then saves about 15 ns a pixel. A GPU has
# far less to save; its figure is an estimate.
_PIXELS_THAT_REPAY = {"cpu": 1e10, "cuda": 1e12}


class Compiling:
    """Compile a solver as ``--compile`` says: ``on``, ``off``, or ``auto`` for a long video."""

    def __init__(self, solver: Solver, choice: str, device: torch.device) -> None:
        self.solver, self.choice, self.device = solver, choice, device

    def expect(self, pixels: int) -> None:
        """The video has at least so many."""
        repays = pixels >= _PIXELS_THAT_REPAY.get(self.device.type, torch.inf)
        if self.choice == "off" or (self.choice == "auto" and not repays):
            return
        try:
            torch.compile(torch.neg)(torch.ones(2, device=self.device))
            self.solver.compile()
        except RuntimeError as error:  # most often, the machine has no C++ compiler
            if self.choice == "on":
                raise ValueError(f"--compile on: {str(error).splitlines()[0]}") from error
        self.choice = "off"
