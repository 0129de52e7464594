"""Training and evaluation with Lightning: data, a scene simulator, losses and metrics."""

import lazy_loader

# The names in __init__.pyi load on first use, so that the simulator does not wait for Lightning.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
