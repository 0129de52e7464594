"""The times of frames."""


class Clock:
    """Seconds from the first frame, which rise even where a stream's timestamps start again.

    Args:
        period: the step to take where a timestamp is missing, or goes back.
    """

    def __init__(self, period: float) -> None:
        self.period, self.time = period, -period
        self.offset: float | None = None
        self.stamped = False

    def __call__(self, stamp: float | None) -> float | None:
        """The next frame's time, or ``None`` while no frame has had a timestamp."""
        if stamp is not None and (self.offset is None or stamp + self.offset <= self.time):
            self.offset, self.stamped = self.time + self.period - stamp, True
        known = stamp is not None and self.offset is not None
        self.time = (stamp or 0) + (self.offset or 0) if known else self.time + self.period
        return self.time if self.stamped else None

    def pause(self, seconds: float) -> None:
        """So long has passed, and the timestamps that follow have another origin."""
        self.time, self.offset = self.time + seconds, None
