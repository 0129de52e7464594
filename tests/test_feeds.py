"""Pipes and streams. Every server here is the test's own, on loopback."""

import json
import os
import socket
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from footage import as_bytes, lrmod, save_movie

from torch_lrmod.io.addresses import shown
from torch_lrmod.io.feeds import Feed
from torch_lrmod.synthetic import small_targets

CLASSIC = "--model", "classic"


@pytest.fixture
def stream(tmp_path):
    frames = as_bytes(small_targets(60, (48, 64), widths=(1.2,), snr=30, speed=2).video)
    coding = {"crf": "10", "tune": "zerolatency", "g": "10"}
    return save_movie(tmp_path / "in.ts", frames, "libx264", "yuv420p", coding=coding)


@contextmanager
def serving(*contents, header=b"", pause=0.0):
    """Each of the contents to one caller, in ten pieces. After the last, the port is closed."""

    def serve():
        with server, suppress(OSError):
            for content in contents:
                caller, _ = server.accept()
                with caller:
                    callers.append(caller.recv(4096) if header else b"")
                    caller.sendall(header)
                    for piece in np.array_split(np.frombuffer(content, np.uint8), 10):
                        caller.sendall(piece.tobytes())
                        time.sleep(pause)

    server, callers = socket.create_server(("127.0.0.1", 0)), []
    server.settimeout(20)
    threading.Thread(target=serve, daemon=True).start()
    yield f"127.0.0.1:{server.getsockname()[1]}", callers
    server.close()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
@pytest.mark.parametrize("standard", [False, True])
def test_a_pipe_gives_what_its_file_does(tmp_path, stream, standard):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[stream.read_bytes()], daemon=True).start()
    kept = os.dup(0)
    try:
        if standard:
            with pipe.open("rb") as opened:
                os.dup2(opened.fileno(), 0)
        given = "-" if standard else pipe
        assert lrmod("detect", given, "-o", tmp_path / "piped", *CLASSIC, "--save-overlay") == 0
    finally:
        os.dup2(kept, 0)
        os.close(kept)
    assert lrmod("detect", stream, "-o", tmp_path / "filed", *CLASSIC) == 0
    piped, filed = ((tmp_path / x / "detections.csv").read_text() for x in ("piped", "filed"))
    assert piped == filed
    assert piped.count("\n") > 55


def test_a_stream_is_taken_up_again_and_its_password_stays_secret(tmp_path, stream, capsys):
    header, out = b"HTTP/1.0 200 OK\r\n\r\n", tmp_path / "out"
    with serving(*[stream.read_bytes()] * 2, header=header, pause=0.05) as (address, _):
        url = f"http://me:hunter2@{address}/live?token=hunter2"
        assert lrmod("detect", url, "-o", out, *CLASSIC, "--reconnect", 1) == 1
    said, record = capsys.readouterr(), json.loads((out / "run.json").read_text())
    assert "sent nothing for 1 s" in said.err
    assert "hunter2" not in said.out + said.err + str(record)
    assert (record["reconnections"], record["delay"]) == (1, 3)
    assert len(list(out.glob("masks/*"))) + record["dropped_frames"] == 120
    assert not (out / "UNFINISHED.txt").exists()
    times = np.loadtxt(out / "detections.csv", delimiter=",", skiprows=1)[:, -2]
    assert (np.diff(times) >= 0).all()
    assert times[-1] > 4.9

    assert lrmod("detect", url, "-o", tmp_path / "refused", *CLASSIC) == 1
    assert "hunter2" not in capsys.readouterr().err


def test_a_slow_reader_loses_the_oldest_frames_and_counts_them(stream):
    with serving(stream.read_bytes()) as (address, _):
        feed = Feed(f"tcp://{address}", grey=True, patience=0.1)
        shots = feed.shots()
        taken = [next(shots)]
        while feed.failure is None:
            time.sleep(0.02)
        taken += shots
    assert len(taken) == 33 == 60 - feed.dropped
    assert taken[-1].time == pytest.approx(59 / 25)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}/a.ts\n#EXT-X-ENDLIST\n"),
        ("a.ffconcat", "ffconcat version 1.0\nfile {}/a.ts\n"),
    ],
)
def test_a_playlist_opens_no_address(tmp_path, stream, name, text):
    with serving(stream.read_bytes(), header=b"HTTP/1.0 200 OK\r\n\r\n") as (address, callers):
        (tmp_path / name).write_text(text.format(f"http://{address}"))
        assert lrmod("detect", tmp_path / name, "-o", tmp_path / "out", *CLASSIC) == 1
    assert not callers


@pytest.mark.parametrize(
    "url", ["rtsp://me:{}@host/a", "srt://host:1?passphrase={}&x=1", "rtsp://h/user=a&password={}"]
)
@pytest.mark.parametrize("password", ["zq@zq", "zq/zq:zq", "zq zq"])
def test_no_part_of_a_password_is_shown(url, password):
    assert "zq" not in shown(url.format(password))
