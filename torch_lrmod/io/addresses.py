"""Telling a stream's address from a path, and keeping its secrets out of sight."""

import re

_URL = re.compile(r"(https?|rtmps?|rtsps?|rtp|srt|tcp|udp)://", re.IGNORECASE)
_CAMERA = re.compile(r"camera:.+|/dev/(video\d+|v4l/.+)")
_LOGIN = re.compile(r"(://[^:/\s]*:)\S*@")  # up to the last @, since passwords hold those too
_SECRET = re.compile(
    r"((?:pass|pw|token|key|secret|auth|sig)\w*=)[^&\s]*?(?=&|:?\s|$)", re.IGNORECASE
)


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def is_camera(name: str) -> bool:
    return bool(_CAMERA.fullmatch(name))


def redacted(text: str) -> str:
    """With the password of each URL in it hidden.

    >>> redacted("rtsp://me:se@cret@camera/live?user=me&password=secret")
    'rtsp://me:***@camera/live?user=me&password=***'
    """
    return _LOGIN.sub(r"\1***@", _SECRET.sub(r"\1***", text)) if "://" in text else text


def shown(name: str) -> str:
    """An input's name, fit for a message. A password in a URL may hold spaces."""
    return redacted(name.replace(" ", "%20")) if "://" in name else name
