"""When frames are split, and when the model is fitted anew.

It goes by frame numbers alone, so a result does not depend on how the frames were cut into calls.
"""

from typing import NamedTuple

_SHORT = 8  # frames that are reported at once between fits, so that a camera cannot get far


class Step(NamedTuple):
    """What to do with the frames at hand. Those after the reported ones are only looked at."""

    length: int
    reported: slice
    refit: bool
    parts: bool = True  # if false, only the scores are wanted


class Progress(NamedTuple):
    """How far a video has got. The counts are bounded, so that compiled code serves again."""

    fitted: int = 0  # frames reported up to the last fit, or a window if there were more
    since_fit: int = 0
    fitted_ahead: bool = False  # the last step made a fit, and left frames that it had seen

    def after(self, step: Step, window: int) -> Progress:
        count = step.reported.stop
        if not step.refit:
            return Progress(self.fitted, self.since_fit + count)
        return Progress(min(self.fitted + self.since_fit + count, window), 0, count < step.length)


class Schedule(NamedTuple):
    window: int  # the frames from which a fit takes its samples
    delay: int  # the most frames that may arrive after one, before its result
    reach: int  # how many frames ahead the solver would look to score one

    def step(self, progress: Progress, waiting: int, final: bool) -> Step | None:
        """The next step, if so many unreported frames suffice. ``final``: no more will come."""
        length = min(waiting, self.delay + 1)
        ends = final and length == waiting
        if length == 0 or (length <= self.delay and not ends):
            return None
        # What is only looked at is worked on twice, so it stays a small part of a step.
        ahead = 0 if ends else min(self.reach, self.delay // 4)
        # At first, each fit has twice the frames of the last. After that there is one a window.
        due = progress.since_fit + length >= progress.fitted
        if due or 3 * length >= self.window or (ends and progress.fitted_ahead):
            return Step(length, slice(0, length - ahead), refit=True)
        if length - ahead > _SHORT:
            return Step(min(length, _SHORT + self.reach), slice(0, _SHORT), refit=False)
        return Step(length, slice(0, length - ahead), refit=False)
