"""Video files that are damaged, cut short, trimmed or joined. A sound copy is the reference."""

import json
from functools import cache

import av
import numpy as np
import pytest
import torch
from footage import as_bytes, lrmod, overwrite, packets_of, save_movie
from hypothesis import given
from hypothesis import strategies as st
from scenes import f_measure

from torch_lrmod import read_video
from torch_lrmod.io import decoding
from torch_lrmod.io.read import open_footage
from torch_lrmod.synthetic import moving_objects

LENGTH, GROUP = 100, 10
SCENE = moving_objects(LENGTH, (64, 96), channels=1, speed=4, noise=0.04)
FRAMES = as_bytes(SCENE.video)
FINE = {"b": "1M", "qmax": "2"}
FORMATS = {
    "ffv1.mkv": ("ffv1", {}),
    "h264.mkv": ("libx264", {"crf": "12"}),
    "open.mkv": ("libx264", {"crf": "12", "x264-params": "open-gop=1"}),
    "vp8.webm": ("libvpx", FINE | {"qmin": "1", "cpu-used": "8"}),
    "wmv2.wmv": ("wmv2", FINE),
    "h264.ts": ("libx264", {"crf": "12"}),
    "hevc.ts": ("libx265", {"crf": "12", "x265-params": "log-level=none:scenecut=0"}),
    "mpeg2.ts": ("mpeg2video", FINE | {"bf": "2"}),
    "h264.mp4": ("libx264", {"crf": "12"}),
    "mpeg4.avi": ("mpeg4", FINE),
    "h264.flv": ("libx264", {"crf": "12"}),
}


def encode(path, name, frames=FRAMES, group=GROUP, **options):
    codec, coding = FORMATS[name]
    options |= {"movflags": "faststart"} if name.endswith("mp4") else {}
    coding = coding | {"g": str(group), "threads": "1"}
    coding |= {"sc_threshold": "0"} if codec == "libx264" else {}
    return save_movie(path, frames, codec, "yuv420p", coding=coding, **options)


def decoded(path):
    with av.open(str(path)) as movie:
        return np.stack([frame.to_ndarray(format="gray") for frame in movie.decode(video=0)])


def read(path):
    return read_video(path, grey=True)[0, 0].numpy()


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    @cache
    def make(name):
        path = encode(tmp_path_factory.mktemp("sound") / name, name)
        return path.read_bytes(), decoded(path), packets_of(path)

    return make


def assert_numbering_survives(path, reference, hit):
    """Frames near those that were ``hit`` are lost, and every other is as it was, in its place."""
    frames = [shot.picture for shot in open_footage(path, grey=True).shots()]
    lost = [number for number, frame in enumerate(frames) if frame is None]
    assert len(frames) == LENGTH
    assert hit.start - 6 <= lost[0] <= lost[-1] < hit.stop + 2 * GROUP + 5
    for frame, expected in zip(frames, reference, strict=True):
        assert frame is None or np.array_equal(frame, expected)
    with pytest.raises(ValueError, match=rf"{path.name}: .* damaged at frame {lost[0]}"):
        read_video(path)


@pytest.mark.parametrize("name", FORMATS)
@given(first=st.integers(12, 60), count=st.integers(3, 12))
def test_frames_keep_their_numbers_past_an_erased_stretch(tmp_path, sound, name, first, count):
    data, reference, packets = sound(name)
    start, stop = packets[first][0], packets[first + count][0]
    (tmp_path / name).write_bytes(data[:start] + bytes(stop - start) + data[stop:])
    assert_numbering_survives(tmp_path / name, reference, range(first, first + count))


@pytest.mark.parametrize("name", FORMATS)
def test_damage_with_no_keyframe_after_it_costs_the_rest_and_is_no_cut(tmp_path, name):
    path = encode(tmp_path / name, name, group=250)
    reference, packets = decoded(path), packets_of(path)
    overwrite(path, packets[70][0], bytes(packets[74][0] - packets[70][0]))
    assert_numbering_survives(path, reference, range(70, LENGTH))


@pytest.mark.parametrize("name", ["h264.ts", "mpeg2.ts"])
@given(frame=st.integers(12, 70))
def test_one_lost_transport_packet_costs_one_group(tmp_path, sound, name, frame):
    data, reference, packets = sound(name)
    at = packets[frame][0] + 188
    (tmp_path / name).write_bytes(data[:at] + data[at + 188 :])
    assert_numbering_survives(tmp_path / name, reference, range(frame, frame + 1))


@pytest.mark.parametrize("name", FORMATS)
@given(frame=st.integers(20, LENGTH - 1))
def test_a_file_that_is_cut_short_is_an_error(tmp_path, sound, name, frame):
    data, _, packets = sound(name)
    (tmp_path / name).write_bytes(data[: packets[frame][0] + 50])
    with pytest.raises(ValueError, match=f"{name}: the video is cut short"):
        list(open_footage(tmp_path / name).shots())


@pytest.mark.parametrize("name", FORMATS)
def test_a_gap_in_the_timestamps_is_no_damage(tmp_path, name):
    time = np.arange(LENGTH)
    stamps = time + (time > 13) + 3 * (time >= 30) + 500 * (time > 55) + 2 * (time > 96)
    path = encode(tmp_path / name, name, stamps=stamps)
    np.testing.assert_array_equal(read(path), decoded(path), strict=True)
    assert open_footage(path).count() == LENGTH


@pytest.mark.parametrize("name", ["h264.ts", "hevc.ts", "mpeg2.ts"])
@pytest.mark.parametrize("restart", [0, 37, 5000])
def test_transport_streams_joined_end_to_end(tmp_path, name, restart):
    first = encode(tmp_path / "1.ts", name, FRAMES[:37])
    second = encode(tmp_path / "2.ts", name, FRAMES[37:], stamps=restart + np.arange(LENGTH))
    (joined := tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    expected = np.concatenate([decoded(first), decoded(second)])
    np.testing.assert_array_equal(read(joined), expected, strict=True)
    for start in (25, 40, 80):
        assert np.array_equal(next(open_footage(joined, grey=True).frames(start)), expected[start])


@pytest.mark.parametrize("name", ["h264.ts", "hevc.ts", "mpeg2.ts"])
def test_a_recording_may_begin_between_two_keyframes(tmp_path, sound, name):
    data, reference, packets = sound(name)
    (tmp_path / name).write_bytes(data[packets[4][0] :])
    frames = read(tmp_path / name)
    assert len(frames) >= LENGTH - GROUP - 2
    assert np.array_equal(frames, reference[-len(frames) :])


@pytest.mark.parametrize(("start", "stop"), [(7, LENGTH), (33, LENGTH), (0, 60), (24, 75)])
def test_an_mp4_trimmed_by_an_edit_list(tmp_path, sound, start, stop):
    data, reference, _ = sound("h264.mp4")
    (path := tmp_path / "trimmed.mp4").write_bytes(data)
    entry = data.index(b"elst") + 12  # a length in milliseconds, and a start in 1/12800 s
    begins = int.from_bytes(data[entry + 4 : entry + 8]) + 512 * start
    overwrite(path, entry, (40 * (stop - start)).to_bytes(4) + begins.to_bytes(4))
    np.testing.assert_array_equal(read(path), reference[start:stop], strict=True)
    assert open_footage(path).count() == stop - start


@pytest.mark.parametrize("name", FORMATS)
def test_reading_from_a_frame_decodes_only_from_its_keyframe(tmp_path, sound, monkeypatch, name):
    data, reference, _ = sound(name)
    (tmp_path / name).write_bytes(data)
    footage, sent, expect = open_footage(tmp_path / name, grey=True), [], decoding._Numbering.expect
    assert footage.count() == LENGTH
    monkeypatch.setattr(decoding._Numbering, "expect", lambda *call: sent.append(expect(*call)))
    for start in (9, 10, 11, 58, 89, 99):
        sent.clear()
        assert np.array_equal(next(footage.frames(start)), reference[start])
        assert 0 < len(sent) <= 2 * GROUP


def test_damage_in_a_stream_without_timestamps_is_an_error(tmp_path):
    path = encode(tmp_path / "raw.h264", "h264.ts")
    overwrite(path, packets_of(path)[45][0] + 100, np.random.default_rng(0).bytes(3000))
    with pytest.raises(ValueError, match="no timestamps by which to number"):
        list(open_footage(path).shots())


@pytest.mark.parametrize(("count", "window"), [(3, 100), (45, 16)])
def test_the_command_line_goes_on_and_says_which_frames_are_missing(
    tmp_path, sound, capsys, count, window
):
    data, _, packets = sound("h264.mkv")
    (path := tmp_path / "in.mkv").write_bytes(data)
    overwrite(path, packets[23][0], bytes(packets[23 + count][0] - packets[23][0]))
    options = "--window", window, "--save-scores", "--save-overlay", "--save-background"
    assert lrmod("segment", path, "-o", tmp_path / "out", *options) == 0

    ((first, last),) = json.loads((tmp_path / "out/run.json").read_text())["missing_frames"]
    assert 18 <= first <= 23
    assert last == {3: 29, 45: 69}[count]
    assert f"missing: {first}-{last}" in capsys.readouterr().out.splitlines()[-1]
    masks = read_video(tmp_path / "out/masks") > 0
    assert not masks[:, :, first : last + 1].any()
    assert f_measure(masks[:, :, last + 1 :], SCENE.mask[:, :, last + 1 :]) > 0.9
    assert torch.tensor(np.load(tmp_path / "out/scores.npy")).isfinite().all()
    assert read_video(tmp_path / "out/overlay.mp4").shape[2] == LENGTH
