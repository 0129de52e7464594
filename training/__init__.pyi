from . import data as data
from . import metrics as metrics
from .labels import Example as Example
from .labels import Label as Label
from .learner import Learner as Learner
from .losses import ObjectLoss as ObjectLoss
from .losses import TargetLoss as TargetLoss
from .simulator import Simulator as Simulator
