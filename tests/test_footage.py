"""Ordinary footage that is not a clean scene: changing light, overlays, fill values."""

import pytest
import torch
import torch.nn.functional as F
from scenes import f_measure
from torch_lrmod.unrolled import RobustCURNet, TensorRingTVNet

from torch_lrmod import RobustCUR, TensorRingTV, read_video
from torch_lrmod.synthetic import landscape, moving_objects, small_targets

SIZE, TIME = (96, 128), torch.arange(90)[:, None, None]
Y, X = torch.arange(SIZE[0])[:, None], torch.arange(SIZE[1])

rings = pytest.mark.parametrize("make", [TensorRingTV, TensorRingTVNet.pretrained])
curs = pytest.mark.parametrize("make", [RobustCUR, RobustCURNet.pretrained])

LIGHTS = {
    "blinds": 0.7 + 0.3 * (TIME % 31 > 17) * (X > 60) * (torch.sin((Y + X / 5) / 4) > 0),
    "lamp": 0.7 + 0.3 * torch.sin(TIME / 5) * torch.exp(-((X - 40) ** 2 + (Y - 50) ** 2) / 900),
    "dimmed": torch.where(TIME < 35, 1, 0.15),
    "brightened": torch.where(TIME < 55, 0.15, 1),
}


@rings
@pytest.mark.parametrize("name", LIGHTS)
def test_light_is_background(make, name):
    scene, light = moving_objects(90, SIZE, speed=5), LIGHTS[name]
    out = make()(scene.video * light)
    assert f_measure(out.mask, scene.mask) > 0.92
    assert ((out.background - scene.background * light).abs() / light).mean() < 0.01


@rings
def test_a_clouds_shadow_crosses_a_real_road(data, make):
    folder = data / "cdnet/baseline/highway"
    video = F.avg_pool3d(read_video(folder / "input/in000[56]*").float(), (1, 2, 2))
    labels = read_video(folder / "groundtruth/gt000[56]*", grey=True)[..., ::2, ::2]
    edge = torch.arange(160) - 1.5 * (torch.arange(200)[:, None, None] - 60)
    mask = make()(video * (1 - 0.4 * torch.sigmoid(-edge / 6))).mask
    assert f_measure(mask & ((labels == 255) | (labels <= 50)), labels == 255) > 0.8


@rings
def test_a_faint_object_shows_after_the_light_drops_in_a_later_window(make):
    scene = moving_objects(150, SIZE, speed=5)
    video = scene.video.lerp(scene.background, 0.5)
    video[:, :, 50:] *= 0.15
    mask = make(window=40)(video).mask
    assert f_measure(mask[:, :, 50:], scene.mask[:, :, 50:]) > 0.9


@rings
@pytest.mark.parametrize("leaves", [80, 200])
def test_a_thing_that_comes_early_and_stays_is_reported_while_it_is_there(make, leaves):
    video = landscape((48, 64), 3).repeat(1, 1, 220, 1, 1)
    truth = torch.zeros(1, 1, 220, 48, 64, dtype=torch.bool)
    truth[:, :, 20:leaves, 16:32, 24:40] = True
    mask = make()(torch.where(truth, 1, video) + 0.01 * torch.randn_like(video)).mask
    assert f_measure(mask, truth) > 0.9


@pytest.mark.parametrize("level", [1, 0.75, 0.2])
@pytest.mark.parametrize("frames", [slice(20, 80), slice(10, 45), slice(60, 130)])
def test_a_plain_thing_that_comes_and_goes_is_no_lamp(level, frames):
    truth = torch.zeros(1, 1, 150, 60, 80, dtype=torch.bool)
    truth[:, :, frames, 16:36, 24:44] = True
    video = torch.where(truth, level, landscape((60, 80), 3))
    assert f_measure(TensorRingTV()(video + 0.01 * torch.randn_like(video)).mask, truth) > 0.9


def test_passers_by_do_not_replace_a_bright_sign_in_a_shaking_scene(data):
    video = read_video(data / "sbi/CAVIAR2/input/in0000??.*")
    shifts = torch.randint(8, (video.shape[2], 2)).tolist()
    frames = [video[:, :, t, y : y + 220, x : x + 376] for t, (x, y) in enumerate(shifts)]
    shaken, still = (TensorRingTV()(x).mask for x in (torch.stack(frames, 2), video))
    assert shaken.sum() < 1.3 * still.sum()


def crosshair(video):
    video = video.clone()
    video[..., 48, 50:78] = video[..., 34:62, 64] = video[..., 4:12, 4:40:3] = 1
    return video


OVERLAYS = {
    "letterbox": lambda x: F.pad(x, (0, 0, 12, 12)),
    "pillarbox": lambda x: F.pad(x, (20, 20, 0, 0)),
    "crosshair": lambda x: x if x.dtype == torch.bool else crosshair(x),
}


@curs
@pytest.mark.parametrize("name", OVERLAYS)
@pytest.mark.parametrize("pan", [(0, 0), (1, 0.3)])
def test_an_overlay_steers_neither_registration_nor_the_noise(make, name, pan):
    scene, overlaid = small_targets(60, SIZE, pan=pan, snr=8), OVERLAYS[name]
    out, clean = make()(overlaid(scene.video)), make()(scene.video)
    assert out.motion[0, -1, 0, 2] == pytest.approx(59 * pan[0], abs=1)
    assert f_measure(out.mask, overlaid(scene.mask)) > f_measure(clean.mask, scene.mask) - 0.08


def test_a_black_sky_is_no_bar():
    video = small_targets(60, SIZE, pan=(1, 0), snr=1).video
    video[..., :30, :] = 0
    video[0, 0, range(8, 16), 12, range(20, 44, 3)] = 0.5  # between the frames that are sampled
    assert RobustCUR()(video).mask[0, 0, range(8, 16), 12, range(20, 44, 3)].all()


@pytest.mark.parametrize("fill", [-3.4e38, 9.96921e36])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_fill_value_is_a_missing_pixel(make_solver, fill, dtype):
    video = small_targets(12, (32, 40), snr=40).video.to(dtype)
    filled, missing = (video.index_fill(4, torch.tensor([5]), x) for x in (fill, torch.nan))
    assert torch.equal(make_solver()(filled).score, make_solver()(missing).score)


@curs
@pytest.mark.parametrize("hole", [(Y > 30) & (Y < 70) & (X > 40) & (X < 90), X < 100])
def test_a_missing_region_does_not_lower_the_noise_around_it(make, hole):
    video = landscape(SIZE) + 0.01 * torch.randn(1, 1, 40, *SIZE)
    assert make()(video, valid=~hole.expand(SIZE)).mask.sum() < 5


@curs
def test_a_pixel_that_blinks_is_no_target_but_one_that_moves_is(make):
    video = landscape(SIZE) + 0.01 * torch.randn(1, 1, 150, *SIZE)
    for k in range(5):
        video[0, 0, :, 8 + 12 * k, 15 + 22 * k] += 0.25 * (torch.rand(150) < 0.1)
    path = 0, 0, range(100), 80, range(10, 110)
    video[path] += 0.25
    mask = make()(video).mask
    assert mask[path].all()
    assert mask[..., :70, :].sum() < 10


@pytest.mark.parametrize("name", ["blinds", "lamp"])
def test_light_is_background_to_a_slow_target_too(name):
    scene, light = small_targets(90, SIZE, speed=0.3, snr=15), LIGHTS[name]
    out, clean = (RobustCUR()(x) for x in (scene.video * light, 0.7 * scene.video))
    assert f_measure(out.mask, scene.mask) > f_measure(clean.mask, scene.mask) - 0.08
    assert (out.background - scene.background * light).abs().mean() < 0.005


def test_it_is_the_rings_update_that_carries_the_light():
    scene, solver = moving_objects(90, SIZE, speed=5), TensorRingTV()
    solver.loop.iteration.update.register_forward_hook(lambda _, given, out: given[0])
    light = LIGHTS["blinds"]
    error = solver(scene.video * light).background - scene.background * light
    assert (error.abs() / light).mean() > 0.015


@pytest.mark.parametrize("name", ["flag", "flashing_light"])
def test_what_never_stops_changing_becomes_background(data, name):
    video = read_video(data / f"backgrounds/{name}.mp4")[..., ::2, ::2]
    there_and_back = torch.cat([video, video.flip(2)] * 4, 2)[:, :, :480]
    marked = TensorRingTV()(there_and_back).mask.float()
    assert marked[:, :, 380:].mean() < min(0.04, marked[:, :, :100].mean() / 3)


def test_heavy_noise_does_not_count_as_unrest():
    scene = moving_objects(160, SIZE, speed=5, noise=0.08)
    mask = TensorRingTV(window=30)(scene.video).mask
    early, late = (
        f_measure(mask[:, :, t], scene.mask[:, :, t]) for t in (slice(50), slice(110, None))
    )
    assert late > early - 0.03 > 0.6


def test_a_thing_that_sways_in_place_for_most_of_a_clip_stays_out_of_the_background():
    background = landscape((64, 96))
    coat, video = 1 + 0.3 * torch.rand(30, 30), background.repeat(1, 1, 90, 1, 1)
    for t in range(64):
        left = 30 + abs(t % 8 - 4)
        video[0, 0, t, 16:46, left : left + 30] = coat
    out = TensorRingTV()(video + 0.005 * torch.randn_like(video))
    assert f_measure(out.mask, video > 0.99) > 0.8
    assert (out.background - background)[:, :, 70:, 20:42, 36:58].abs().mean() < 0.1


def test_a_shaking_camera_is_followed_behind_a_pattern_that_is_fixed_to_it():
    world, shifts = landscape((112, 144)), torch.randint(9, (60, 2))
    video = torch.cat([world[..., y : y + 96, x : x + 128] for x, y in shifts], 2)
    video[..., 100:] = landscape((96, 28), seed=5)
    motion = TensorRingTV()(video + 0.005 * torch.randn_like(video)).motion[0, :, :, 2]
    assert (motion - (shifts - shifts[0])).abs().median() < 0.3


def test_a_target_with_a_halo_is_held_when_it_hovers_and_a_changed_scene_is_not():
    video = landscape(SIZE) + 0.005 * torch.randn(1, 1, 160, *SIZE)
    for t in range(160):
        distance = (X - min(2 * t - 40, 60)) ** 2 + (Y - 20) ** 2
        video[0, 0, t] += 0.5 * torch.exp(-distance / 3) - 0.2 * torch.exp(-distance / 10)
    video[:, :, 70:, 50:90, 20:70] += 0.2 * torch.rand(40, 50)
    mask = RobustCUR(window=40)(video).mask[0, 0, 115:]
    assert mask[:, 20, 60].all()
    assert not mask[:, 40:].any()
