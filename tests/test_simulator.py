from dataclasses import replace

import numpy as np
import pytest
import torch
from footage import save_frames
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch_lrmod.training import Example, Label, Simulator
from torch_lrmod.training.data import DAVIS, Clutter, IRSTD1k, RealMaterial, Sampling, Simulated
from torch_lrmod.training.data.clips import lingering
from torch_lrmod.training.simulator import DIM_TARGETS, seeded

EFFECTS = "pan", "jitter", "water", "foliage", "clouds", "smoke", "snow", "gain", "fixed_pattern"
EFFECTS += "impulses", "compression", "lamps", "fog", "dusk", "thermal", "blank", "overlay"
OTHERS = (
    "defects",
    "noiseless",
    "stopping",
    "late",
    "crowd",
    "hard",
    "resolved",
    "swarm",
    "parallax",
)
PLAIN = Simulator(**dict.fromkeys(EFFECTS + OTHERS, 0), count=(1, 1))


@given(
    st.sampled_from(["targets", "objects"]),
    st.integers(3, 30),
    st.integers(8, 70),
    st.integers(0, 999),
)
def test_any_scene_is_finite_and_repeats_from_its_seed(task, length, side, seed):
    random_state, simulator = torch.get_rng_state(), Simulator(task)
    scene = simulator(length, (side, 41), seed)
    assert scene.video.shape[2:] == scene.labels.shape[2:] == (length, side, 41)
    assert scene.video.isfinite().all()
    assert torch.equal(scene.video, simulator(length, (side, 41), seed).video)
    assert torch.equal(torch.get_rng_state(), random_state)


@given(st.integers(0, 999), st.sampled_from([1.0, 10.0]))
def test_a_targets_snr_mask_and_box_are_as_stated(seed, snr):
    simulator = replace(
        PLAIN, snr=(snr, snr), noise=(0.01, 0.01), width=(1.5, 1.5), dark=0, noiseless=1
    )
    scene = simulator(20, (48, 48), seed)
    spot = (scene.video - replace(simulator, count=(0, 0))(20, (48, 48), seed).video)[0, 0]
    inner = [box for box in scene.boxes.tolist() if min(box[1:]) > 5 and max(box[1:]) < 42]
    for t, x0, y0, x1, y1 in inner:
        assert spot[t, y0 : y1 + 1, x0 : x1 + 1].max() == spot[t].max()
        assert spot[t].max() == pytest.approx(0.01 * snr, rel=0.9)
        inside = scene.labels[0, 0, t] == Label.OBJECT
        assert spot[t][inside].min() > spot[t][~inside].max() > 0.25 * spot[t].max()


def test_the_noise_is_as_stated():
    video = replace(PLAIN, count=(0, 0), noise=(0.02, 0.02))(30, (40, 40)).video
    assert video.var(2).mean().sqrt() == pytest.approx(0.02, rel=0.03)


@pytest.mark.parametrize("effect", EFFECTS)
def test_each_effect_changes_the_video_and_is_background(effect):
    plain = replace(PLAIN, task="objects", count=(0, 0), noiseless=1, shake=(2, 2))
    scene = replace(plain, **{effect: 1})(12, (200, 200), seed=1)
    assert (scene.video - plain(12, (200, 200), seed=1).video).abs().max() > 1e-3
    assert not scene.labels.any()


def test_pasted_objects_are_labelled_where_they_are_painted():
    flat = Example(torch.full((1, 3, 10, 80, 80), 5.0), torch.zeros(1, 1, 10, 80, 80).byte())
    for seed in range(5):
        with seeded(seed):
            pasted = replace(PLAIN, task="objects", radius=(0.2, 0.2)).paste(flat)
        inside = pasted.labels[0, 0] == Label.OBJECT
        assert inside.any()
        assert ((pasted.video[0] != 5).any(0)[inside]).all()
    assert (flat.video == 5).all()


def test_scenes_are_set_in_the_users_images(tmp_path):
    Image.fromarray(np.zeros((50, 50), np.uint8)).save(tmp_path / "night.png")
    simulator = replace(PLAIN, backgrounds=(str(tmp_path),), count=(0, 0), noiseless=1)
    black = [not simulator(3, (20, 20), seed).video.any() for seed in range(12)]
    assert 0 < sum(black) < 12


def test_the_dim_scenes_never_change():
    video, _, boxes = DIM_TARGETS(100, (224, 256), seed=17)
    assert (video.mean().item(), video.std().item()) == pytest.approx(
        (0.666606, 0.042945), abs=1e-5
    )
    assert boxes.sum() == 73022


def test_h264_keeps_the_scene_and_freezes_its_noise():
    raw = replace(PLAIN, noise=(0.005, 0.005), count=(0, 0), h264=1)
    plain, coded = (x(20, (47, 65), 2).video for x in (raw, replace(raw, compression=1)))
    assert (plain - coded).abs().mean() < 0.02
    assert coded.diff(dim=2).std() < plain.diff(dim=2).std() / 2


def test_things_are_cut_from_the_public_layouts(tmp_path):
    frames, masks = np.zeros((6, 60, 80, 3), np.uint8), np.zeros((6, 60, 80), np.uint8)
    for t in range(6):
        frames[t, 20:40, 10 + t : 30 + t], masks[t, 20:40, 10 + t : 30 + t] = (250, 0, 0), 255
    for size in ("480p", "1080p"):
        save_frames(tmp_path / f"DAVIS/JPEGImages/{size}/box", frames, "{:05d}.jpg")
        save_frames(tmp_path / f"DAVIS/Annotations/{size}/box", masks, "{:05d}.png")
    still, spot = np.full((2, 1, 40, 40), [[[[90]]], [[[0]]]], np.uint8)
    still[0, 9:12, 20:23], spot[0, 9:12, 20:23] = 200, 255
    save_frames(tmp_path / "IRSTD-1k/IRSTD1k_Img", still, "XDU{}.png")
    save_frames(tmp_path / "IRSTD-1k/IRSTD1k_Label", spot, "XDU{}.png")

    sets = [DAVIS(tmp_path), IRSTD1k(tmp_path)]
    material = RealMaterial(stills=sets, clips=sets[:1], things=sets)
    (cut,), (target,) = material.objects, material.targets
    assert cut[:, 3, 64, 64].tolist() == pytest.approx([250, 0, 0, 255], abs=4)
    assert (cut[3] / 255).mean() == pytest.approx(0.6, abs=0.1)
    assert (target.sum().item(), target[12, 12].item()) == pytest.approx((9, 1), abs=0.01)
    assert set(material.trained_on()) == {"davis/box", "irstd1k"}
    for task in ("objects", "targets"):
        scenes = [Simulator(task, material=material)(8, (40, 48), seed) for seed in range(8)]
        assert all(scene.video.isfinite().all() for scene in scenes)
        assert any((scene.labels == Label.OBJECT).any() for scene in scenes)


@pytest.mark.parametrize("seed", range(8))
def test_a_lingering_clip_keeps_its_start_and_its_labels_with_their_frames(seed):
    torch.manual_seed(seed)
    frames = torch.arange(30.0).view(1, 1, 30, 1, 1).expand(-1, -1, -1, 4, 4)
    video, labels, _ = lingering(Example(frames, frames.byte()))
    order = labels[0, 0, :, 0, 0].long()
    assert (video - labels).abs().max() < 0.55
    assert order[:11].tolist() == list(range(11))
    assert order.diff().abs().le(1).all()
    assert order[15:].max() - order[15:].min() <= 4


@pytest.mark.parametrize("seed", range(4))
def test_a_resolved_target_is_labelled_where_it_is_bright(seed):
    simulator = replace(PLAIN, resolved=1, dark=0, blank=1, snr=(40, 40), noise=(0.005, 0.005))
    video, labels, _ = simulator(12, (64, 80), seed)
    light, inside = video - video.median(), labels == Label.OBJECT
    assert inside.sum((3, 4)).max() >= 6
    assert light[inside].mean() > 20 * 0.005


def test_clutter_is_grey_and_its_objects_are_neither_targets_nor_background():
    source = Simulated(replace(PLAIN, task="objects", radius=(0.1, 0.1)), Sampling(8, (64, 80)))
    objects, clutter = source.numbered_clip(1), Clutter(source).numbered_clip(1)
    assert torch.equal(clutter.video, objects.video.mean(1, keepdim=True))
    assert clutter.labels[objects.labels == Label.OBJECT].unique().tolist() == [Label.IGNORED]
    assert (clutter.labels == Label.BACKGROUND).float().mean() > 0.6


def test_late_objects_leave_the_start_of_a_clip_empty():
    simulator = replace(PLAIN, task="objects", late=1, noiseless=1, radius=(0.3, 0.3))
    video, labels, _ = simulator(18, (40, 48), seed=1)
    assert not labels[:, :, :5].any()
    assert torch.equal(video[:, :, 0], video[:, :, 4])
    assert (labels[:, :, 5:] == Label.OBJECT).any()
