import csv

import av
import numpy as np
import pytest
import torch
from footage import as_bytes, lrmod, save_movie
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from torch_lrmod import (
    BackgroundSubtractor,
    RobustCUR,
    Stream,
    TensorRingTV,
    Tracker,
    detections,
    save_mot,
    tracks,
)
from torch_lrmod.synthetic import landscape, moving_objects


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def spots(paths, size=(64, 96)):
    """A video of a spot on each of some ``(T, 2)`` paths."""
    x, y = (torch.arange(n) - torch.stack(paths)[..., k, None] for k, n in enumerate(size[::-1]))
    light = torch.einsum("kty,ktx->tyx", (-y * y / 2).exp(), (-x * x / 2).exp())
    return landscape(size)[0, 0] / 2 + 0.25 * light + 0.005 * torch.randn_like(light)


def line(start, velocity, length=40):
    return torch.tensor(start) + torch.arange(float(length))[:, None] * torch.tensor(velocity)


def points(*places):
    centroids = torch.tensor(places).float().view(-1, 2)
    boxes = torch.cat([centroids, centroids + 1], 1)
    return {"centroids": centroids, "boxes": boxes, "labels": torch.ones(len(places)).long()}


@pytest.mark.parametrize("velocity", [(-2, 0), (-1.5, 1), (1, 1), (0, -1)])
def test_targets_that_cross_keep_their_identities(velocity):
    paths = [line((48 - 20 * x, 32 - 20 * y), (x, y)) for x, y in ((2, 0), velocity)]
    frames = tracks(RobustCUR()(spots(paths)))[0]

    def identities(t):
        nearest = [(frames[t]["centroids"] - path[t]).norm(dim=1).argmin() for path in paths]
        return [frames[t]["tracks"][k].item() for k in nearest]

    assert len(frames[20]["tracks"]) == 1
    assert identities(3) == identities(37)
    assert len(set(identities(3))) == 2


@given(st.integers(1, 25), st.integers(0, 10), st.integers(1, 7))
def test_a_fast_point_is_one_track_across_a_gap_however_it_is_cut(speed, gap, cut):
    frames = [points() if 8 <= t < 8 + gap else points((speed * t, 5)) for t in range(24)]
    frames[3] = points((speed * 3, 5), (0, 300))
    tracker = Tracker(min_frames=3)
    done = [x for at in range(0, 24, cut) for x in tracker.push(frames[at : at + cut])]
    done += tracker.flush()
    assert [x["tracks"].tolist() for x in done] == [
        [] if 8 <= t < 8 + gap else [1] for t in range(24)
    ]


def test_a_jolt_of_the_camera_breaks_no_track():
    motion = torch.eye(2, 3).repeat(10, 1, 1)
    motion[5:, 0, 2] = 80
    frames = [points((100 + t - 80 * (t >= 5), 5)) for t in range(10)]
    assert {x["tracks"].item() for x in Tracker().push(frames, motion)} == {1}
    assert {x["tracks"].item() for x in Tracker().push(frames)} == {1, 2}


def test_scores_rank_strong_detections():
    result = RobustCUR()(torch.rand(3, 8, 8))
    score = torch.full_like(result.score, -1)
    score[0, 0, 0, 0, ::2] = torch.tensor([20.0, 40, 80, 0.1])
    scores = detections(result._replace(score=score, mask=score > 0))[0][0]["scores"]
    assert (scores.diff() < -0.01).all()
    assert 0.5 < scores.min() < scores.max() < 1


def test_the_tables_hold_the_files_own_times_and_the_tracks(tmp_path):
    video = spots([line((8, 20), (2, 0)), line((80, 50), (-1, 0))])
    video[10:12, 5:7, 60:62] += 0.3  # too brief
    video[range(40), 36, range(10, 50)] += 0.3  # too small
    stamps = [min(t, 30) + 5 * max(t - 30, 0) for t in range(40)]
    movie = save_movie(tmp_path / "in.mkv", as_bytes(video[None, None]), stamps=stamps)
    options = "--model", "classic", "--min-area", 3, "--min-frames", 5, "--no-masks", "--save-mot"
    out = tmp_path / "out"
    assert lrmod("detect", movie, "-o", out, *options, "--save-overlay") == 0

    rows, events = rows_of(out / "detections.csv"), rows_of(out / "events.csv")
    assert list(rows[0])[-3:] == ["score", "time", "track"]
    assert [float(row["time"]) for row in rows] == [x / 25 for x in stamps for _ in range(2)]
    assert {(row["track"], round(float(row["y"]))) for row in rows} in (
        {("1", 20), ("2", 50)},
        {("2", 20), ("1", 50)},
    )
    for event in events:
        best = max(float(row["score"]) for row in rows if row["track"] == event["track"])
        assert [*map(float, event.values())][1:] == [0, 39, 0, 3, 40, best]
    assert len(events) == 2
    assert not (out / "masks").exists()
    with av.open(str(out / "overlay.mp4")) as overlay:
        times = [frame.time for frame in overlay.decode(video=0)]
    assert times == pytest.approx([x / 25 for x in stamps], abs=1e-3)

    found = tracks(RobustCUR()(as_bytes(video[None, None])), min_area=3, min_frames=5)[0]
    save_mot(found, tmp_path / "mot.txt")
    mot = np.loadtxt(out / "mot.txt", delimiter=",")
    np.testing.assert_allclose(mot, np.loadtxt(tmp_path / "mot.txt", delimiter=","), atol=1e-3)
    x0, y0, x1, y1 = (int(rows[0][side]) for side in ("x0", "y0", "x1", "y1"))
    assert mot[0, :6].tolist() == [1, 1, x0 + 1, y0 + 1, x1 - x0, y1 - y0]


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "libx264"), ("a.ts", "libx264")])
def test_times_rise_evenly_through_b_frames(tmp_path, name, codec):
    frames = as_bytes(spots([line((8, 20), (2, 0))])[None, None])
    movie = save_movie(tmp_path / name, frames, codec, "yuv420p", coding={"crf": "8"})
    assert lrmod("detect", movie, "-o", tmp_path / "out", "--model", "classic") == 0
    for row in rows_of(tmp_path / "out/detections.csv"):
        assert float(row["time"]) == pytest.approx(int(row["frame"]) / 25)


def test_several_inputs_ignored_regions_and_a_rate(tmp_path, capsys):
    paths = [line((8, y), (2, 0)) for y in (10, 30, 50)]
    for folder in "ab":
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "clip.npy", spots(paths).numpy())
    (tmp_path / "bad.mp4").write_bytes(b"no video")
    Image.fromarray(np.arange(64)[:, None].repeat(96, 1) > 42).save(tmp_path / "low.png")
    inputs = tmp_path / "a/clip.npy", tmp_path / "bad.mp4", tmp_path / "b/clip.npy"
    options = "--model", "classic", "--ignore", "0,0,500,20", "--ignore", tmp_path / "low.png"
    out = tmp_path / "out"
    assert lrmod("detect", *inputs, "-o", out, *options, "--fps", 10) == 1
    assert "bad.mp4" in capsys.readouterr().err
    assert sorted(x.name for x in out.iterdir()) == ["clip", "clip-2"]
    rows = rows_of(out / "clip-2/detections.csv")
    assert [(round(float(x["y"])), float(x["time"])) for x in rows] == [
        (30, t / 10) for t in range(40)
    ]

    assert lrmod("detect", inputs[0], "-o", tmp_path / "plain", "--model", "classic") == 0
    assert {row["time"] for row in rows_of(tmp_path / "plain/detections.csv")} == {""}
    for region in ("0,0,96,64", "5,5,5,9", "1,2,3"):
        assert lrmod("detect", inputs[0], "-o", tmp_path / "no", "--ignore", region) == 1
        assert "--ignore" in capsys.readouterr().err
    assert not (tmp_path / "no").exists()


@pytest.mark.parametrize(("channels", "dtype"), [(3, np.uint8), (1, np.uint16)])
def test_the_subtractor_is_a_stream_of_opencvs_frames(channels, dtype):
    scene, top = moving_objects(24, (48, 64), channels=channels, speed=3), np.iinfo(dtype).max
    video = (top * scene.video.clamp(0, 1)).numpy().astype(dtype)
    subtractor = BackgroundSubtractor(TensorRingTV())
    assert subtractor.getBackgroundImage() is None
    frames = np.moveaxis(video[0, ::-1], 0, -1).squeeze()
    masks = np.stack([subtractor.apply(frame) for frame in frames])
    expected = Stream(TensorRingTV(), delay=0).push(video)
    assert masks.dtype == np.uint8
    assert masks.any()
    np.testing.assert_array_equal(masks, 255 * expected.mask[0, 0].numpy())
    background = subtractor.getBackgroundImage()
    assert (background.shape, background.dtype) == (frames[0].shape, dtype)
    truth = scene.background[0, :, -1].flip(0).movedim(0, -1).squeeze().numpy()
    assert np.median(np.abs(background / top - truth)) < 0.02
    assert subtractor.apply(frames[0][:40]).shape == (40, 64)


def test_a_colour_picture_is_not_taken_for_a_narrow_clip():
    for call in (RobustCUR(), Stream(RobustCUR()).push):
        with pytest.raises(ValueError, match="looks like colour last"):
            call(np.zeros((48, 64, 3), np.uint8))
