from . import functional as functional
from .boxes import detections as detections
from .cur.head import SpotHead as SpotHead
from .cur.iteration import CURIteration as CURIteration
from .cur.pca import RobustPCA as RobustPCA
from .cur.solver import RobustCUR as RobustCUR
from .decomposer import Decomposition as Decomposition
from .io.read import read_video as read_video
from .loop import Loop as Loop
from .motion.align import Align as Align
from .outliers import RobustIteration as RobustIteration
from .result import Result as Result
from .result import State as State
from .ring.admm import ADMMIteration as ADMMIteration
from .ring.decomposition import RobustTensorRing as RobustTensorRing
from .ring.iteration import RingIteration as RingIteration
from .ring.solver import TensorRingTV as TensorRingTV
from .solver import Solver as Solver
from .steps import CURMerge as CURMerge
from .steps import HalfShrink as HalfShrink
from .steps import ProjectionUpdate as ProjectionUpdate
from .steps import ReweightedShrink as ReweightedShrink
from .steps import TRCoreUpdate as TRCoreUpdate
from .steps import TTVShrink as TTVShrink
from .stream import Stream as Stream

__version__: str
