"""Serve a camera's stream on loopback, and time the command line from each frame to its row.

    python benchmarks/camera.py detect --data FOLDER [-- OPTIONS FOR THE COMMAND]

The stream is H.264, 640x512 at 30 frames a second. Halfway, the server stops for two seconds.
"""

import argparse
import io
import json
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import torch.nn.functional as F
from footage import Footage, as_pictures

RATE = 30


def transport_stream(pictures: np.ndarray) -> list[bytes]:
    """The bytes of each frame."""
    written, ends, options = io.BytesIO(), [0], {"preset": "veryfast", "tune": "zerolatency"}
    with av.open(written, "w", "mpegts", {"flush_packets": "1"}) as movie:
        stream = movie.add_stream("libx264", RATE, options)
        stream.height, stream.width = pictures.shape[1:3]
        for picture in pictures:
            movie.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
            ends.append(written.tell())
    return [x.tobytes() for x in np.split(np.frombuffer(written.getvalue(), "u1"), ends[1:-1])]


def serve(server: socket.socket, frames: list[bytes], sent: list[float]) -> None:
    with server, server.accept()[0] as caller:
        began = time.monotonic()
        for number, frame in enumerate(frames):
            time.sleep(max(0, began + number / RATE - time.monotonic()))
            sent.append(time.monotonic())
            caller.sendall(frame)


def watch(path: Path, rows: list[tuple[float, float]]) -> None:
    """Note each row's `time`, and when it was written."""
    while not path.exists():
        time.sleep(0.01)
    with path.open() as file:
        file.readline()
        while True:
            rows += [(float(row.split(",")[-2]), time.monotonic()) for row in file.readlines()]
            time.sleep(0.005)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("command", choices=("detect", "segment"))
    parser.add_argument("--data", type=Path, help="holds drone/ and sbi/; else scenes are made")
    parser.add_argument("--frames", type=int, default=600, help="before the stop, and after it")
    given, options = parser.parse_known_args()
    kind = "still" if given.command == "detect" else "objects"
    video = Footage(kind, given.frames, (256, 320)).load(given.data).byte()
    video = F.interpolate(video[0], scale_factor=2, mode="bilinear")[None]
    frames, sent, rows = transport_stream(as_pictures(video).numpy()), [], []

    server = socket.create_server(("127.0.0.1", 0))
    address = server.getsockname()
    with tempfile.TemporaryDirectory() as folder:
        out, url = Path(folder, "out"), "tcp://{}:{}".format(*address)
        words = [given.command, url, "-o", out, "--no-masks", *(x for x in options if x != "--")]
        with subprocess.Popen([sys.executable, "-m", "torch_lrmod", *words]) as run:
            threading.Thread(target=watch, args=[out / "detections.csv", rows], daemon=True).start()
            with suppress(ConnectionError):
                serve(server, frames, sent)
                time.sleep(2)
                before = dict(reversed(rows))
                serve(socket.create_server(address), frames, [])
            run.send_signal(signal.SIGINT)
        record = json.loads((out / "run.json").read_text())
    lags = [1000 * (at - sent[round(RATE * stamp)]) for stamp, at in before.items()]
    print(f"{record['dropped_frames']} of {2 * len(frames)} frames dropped;", end=" ")
    print(
        "from frame to row, {:.0f} ms as a rule, and {:.0f} at the 99th percentile".format(
            *np.percentile(lags, [50, 99])
        )
    )


if __name__ == "__main__":
    main()
