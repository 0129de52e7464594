"""From detections to tracks."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.spatial import KDTree
from torch import Tensor

from .boxes import Found, detections
from .result import Result
from .values import check_count

PATIENCE = 50  # the most frames for which a track outlives its last detection

_REACH = 16.0  # pixels from a prediction, beyond half of a thing's own size
_CANDIDATES = 5  # tracks that each detection considers


def tracks(result: Result, *, min_area: int = 1, min_frames: int = 1) -> list[list[Found]]:
    """:func:`detections`, in which each frame also has ``tracks``: ``(N,)`` identities, from 1.

    Args:
        min_area: in pixels. Smaller detections are left out.
        min_frames: tracks with fewer detections are left out.

    >>> from torch_lrmod import RobustCUR
    >>> from torch_lrmod.synthetic import small_targets
    >>> video = small_targets(20, (48, 48), widths=(1.0,), snr=12, speed=1).video
    >>> {frame["tracks"].item() for frame in tracks(RobustCUR()(video), min_frames=3)[0]}
    {1}
    """
    clips = []
    for frames, motion in zip(detections(result, min_area=min_area), result.motion, strict=True):
        tracker = Tracker(min_frames)
        clips.append(tracker.push(frames, motion) + tracker.flush())
    return clips


@dataclass(eq=False)
class _Track:
    """A point that keeps its velocity in the scene, or in the frame if the camera follows it."""

    place: np.ndarray  # (2, 2): both guesses of where it is in this frame
    velocity: np.ndarray  # likewise
    size: float
    hits: int = 1
    missed: int = 0
    identity: int = 0  # until it is confirmed

    @property
    def lost(self) -> bool:
        return self.missed > min(PATIENCE, 3 * self.hits)

    @property
    def reach(self) -> float:
        """Twice as far while its velocity is unknown, and further for each frame that it misses."""
        return _REACH * (1 + 1 / self.hits**2 + math.sqrt(self.missed) / 2) + self.size / 2

    def correct(self, centroid: np.ndarray, size: float) -> None:
        """An α-β filter, whose gains start as those of a straight line's least squares."""
        error, self.hits = centroid - self.place, self.hits + 1
        self.place += max(0.6, 2 / self.hits) * error
        self.velocity += max(0.2, 6 / (self.hits * (self.hits + 1))) * error / self.missed
        self.size, self.missed = (self.size + size) / 2, 0


class Tracker:
    """Give detections identities as their frames arrive, by predicted place and not by overlap.

    Args:
        min_frames: tracks with fewer detections are left out. A frame is held back until that is
            known of all of its own.
    """

    def __init__(self, min_frames: int = 1) -> None:
        self.min_frames = check_count("min_frames", min_frames)
        self._tracks: list[_Track] = []
        self._waiting: deque[tuple[Found, list[_Track]]] = deque()
        self._pose, self._count = np.eye(3), 0

    def push(self, frames: list[Found], motion: Tensor | None = None) -> list[Found]:
        """Add one clip's next frames. Returns those finished since, with their ``tracks``.

        Args:
            frames: from :func:`detections`.
            motion: ``(T, 2, 3)``, that clip's :attr:`Result.motion`.
        """
        poses = np.tile(np.eye(3), (len(frames), 1, 1))
        if motion is not None:
            poses[:, :2] = motion.detach().cpu().numpy()
        for found, pose in zip(frames, poses, strict=True):
            self._predict(np.linalg.pinv(pose) @ self._pose)
            self._pose = pose
            self._waiting.append((found, self._link(found)))
        finished = []
        while self._waiting and all(x.identity or x.lost for x in self._waiting[0][1]):
            finished.append(_identified(*self._waiting.popleft()))
        return finished

    def flush(self) -> list[Found]:
        """End the video: return the frames that were held back."""
        finished = [_identified(*frame) for frame in self._waiting]
        self._tracks, self._waiting = [], deque()
        return finished

    def _predict(self, camera: np.ndarray) -> None:
        for track in self._tracks:
            track.place[0] = camera[:2, :2] @ track.place[0] + camera[:2, 2]
            track.place += track.velocity
            track.missed += 1
        self._tracks = [track for track in self._tracks if not track.lost]

    def _link(self, found: Found) -> list[_Track]:
        centroids, boxes = (found[name].cpu().double().numpy() for name in ("centroids", "boxes"))
        sizes, linked = (boxes[:, 2:] - boxes[:, :2]).max(1), []
        chosen = self._assign(centroids, sizes)
        # Where two cross, their one blob says little of either, so both keep their course.
        hidden = [
            x.place[0] for x in set(self._tracks) - set(chosen) if x.hits > 4 and x.missed < 9
        ]
        others = np.reshape(hidden, (-1, 2))
        for track, centroid, box, size in zip(chosen, centroids, boxes, sizes, strict=True):
            if track is None:
                self._tracks.append(
                    track := _Track(np.stack([centroid] * 2), np.zeros((2, 2)), size)
                )
            elif ((others > box[:2] - 2) & (others < box[2:] + 1)).all(1).any():
                track.hits, track.missed = track.hits + 1, 0
            else:
                track.correct(centroid, size)
            if not track.identity and track.hits >= self.min_frames:
                track.identity = self._count = self._count + 1
            linked.append(track)
        return linked

    def _assign(self, centroids: np.ndarray, sizes: np.ndarray) -> list[_Track | None]:
        """The match of least cost, in which a detection may also start a track."""
        count, known = len(centroids), len(self._tracks)
        if not count or not known:
            return [None] * count
        places = np.stack([track.place for track in self._tracks])
        nearest = range(1, min(2 * _CANDIDATES, 2 * known) + 1)
        distances, guesses = KDTree(places.reshape(-1, 2)).query(centroids, list(nearest))
        rows, columns = np.indices(guesses.shape)[0].ravel(), guesses.ravel() // 2
        # The nearer of a track's two guesses comes first.
        _, first = np.unique(rows * known + columns, return_index=True)
        rows, columns, distances = rows[first], columns[first], distances.ravel()[first]
        reach, hits, missed, size = np.array(
            [(x.reach, x.hits, x.missed, x.size) for x in self._tracks]
        )[columns].T
        # A part that breaks off a thing for a moment must not take its identity.
        doubt = (
            0.3 / np.sqrt(hits) + 0.02 * np.log(missed) + 0.1 * np.abs(np.log(sizes[rows] / size))
        )
        near, costs = distances < reach, 1 + (distances / (_REACH + size / 2)).clip(max=2) + doubt
        own = np.arange(count)
        entries = np.r_[rows[near], own], np.r_[columns[near], known + own]
        graph = csr_array(
            (np.r_[costs[near], np.full(count, 4.0)], entries), (count, known + count)
        )
        matches = csgraph.min_weight_full_bipartite_matching(graph)[1]
        return [self._tracks[column] if column < known else None for column in matches]


def _identified(found: Found, linked: list[_Track]) -> Found:
    identities = found["labels"].new_tensor([track.identity for track in linked])
    return {name: x[identities > 0] for name, x in (found | {"tracks": identities}).items()}
