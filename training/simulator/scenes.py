"""Whole scenes."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import torch
from torch import Tensor

from ...io.read import as_clip, open_footage
from ..labels import Example, Label, Task
from . import light, sensor, textures, weather
from .camera import Camera, look
from .draws import chance, happens, log_uniform, pick, seeded, uniform, whole
from .material import Material
from .objects import add_object
from .targets import add_target, block, craft
from .things import Route, route, sojourn

Range = tuple[float, float]

_PLAIN_SNR = 7.0
_STILL_SPACING, _STILLS = 100, 4  # of the frames taken from each of a user's videos


@dataclass(frozen=True)
class Simulator:
    """Draws scenes at random. A range is drawn from on a log scale; a single number is a chance.

    Args:
        task: small ``"targets"`` in grey, or ``"objects"`` in grey or colour.
        backgrounds: images, or footage, to set most of the scenes in. The others are generated.
        count: the fewest and the most things in a scene.
        snr: a target's peak over the noise's standard deviation. It is at least 7 in a scene with
            a pan, foliage, impulses, defects or compression.
        width: a target's standard deviation, in pixels.
        radius: an object's, as a share of the frame's shorter side.
        speed: of things, in pixels a frame.
        noise: its standard deviation, where the scene spans about 1.
        shake: of a camera that jitters, in pixels.
        late: that objects come only after a third of the clip, so that the scene is known before
            them, as it mostly is in a long video.
        h264: that compression is by H.264, and not by JPEG.
        filmed: that a real dynamic background is shown, if the material has any.
        blank: that the background is nearly or wholly flat.
        hard: that a target has hard edges. It may be a single pixel.
        resolved: that a target has parts, as a near drone has.
        material: real backgrounds and things to build scenes from, beside the generated ones.

    >>> Simulator("targets")(length=20, size=(64, 80), seed=3).video.shape
    torch.Size([1, 1, 20, 64, 80])
    """

    task: Task = "targets"
    backgrounds: tuple[str, ...] = ()
    count: tuple[int, int] = (1, 4)
    snr: Range = (1.0, 40.0)
    width: Range = (0.45, 4.0)
    radius: Range = (0.04, 0.55)
    speed: Range = (0.15, 7.0)
    noise: Range = (0.002, 0.04)
    shake: Range = (0.3, 5.0)
    dark: float = 0.35
    stopping: float = 0.3
    late: float = 0.3
    crowd: float = 0.12
    pan: float = 0.25
    jitter: float = 0.3
    water: float = 0.35
    foliage: float = 0.3
    clouds: float = 0.25
    smoke: float = 0.12
    snow: float = 0.12
    gain: float = 0.4
    fixed_pattern: float = 0.4
    defects: float = 0.35
    noiseless: float = 0.03
    impulses: float = 0.08
    compression: float = 0.5
    h264: float = 0.5
    lamps: float = 0.25
    fog: float = 0.08
    dusk: float = 0.08
    thermal: float = 0.15
    parallax: float = 0.3
    filmed: float = 0.25
    blank: float = 0.04
    overlay: float = 0.06
    hard: float = 0.2
    resolved: float = 0.15
    swarm: float = 0.08
    material: Material | None = None

    def __call__(self, length: int, size: tuple[int, int], seed: int = 0) -> Example:
        with seeded(seed):
            return self.draw(length, size)

    def draw(self, length: int, size: tuple[int, int]) -> Example:
        """A scene, from torch's global random state."""
        objects = self.task == "objects"
        pan = log_uniform(0.15, 4) * chance(self.pan)
        camera = Camera.draw(length, size, pan, log_uniform(*self.shake) * chance(self.jitter))
        afloat = objects and chance(self.water)  # a glint is no different from a small target
        windy, speckled, compressed = map(chance, (self.foliage, self.impulses, self.compression))
        thermal = objects and chance(self.thermal)
        channels = 3 if objects and not thermal and chance(0.7) else 1
        video = self._background(camera, channels, windy, afloat)
        labels = torch.full((length, *size), Label.BACKGROUND, dtype=torch.uint8)
        noise, boxes, spots = log_uniform(*self.noise), None, None
        if objects:
            self._add_objects(video, labels, camera, afloat, thermal, noise)
            video = weather.snow(video) if chance(self.snow) else video
            video = sensor.smear(self._lit(video, camera), camera.poses[..., 2])
            video = sensor.defocus(video) if thermal else video
        else:
            # To label what clutter or a codec has wiped out would teach a network to guess.
            faulty = chance(self.defects)
            least = _PLAIN_SNR if pan or windy or speckled or compressed or faulty else 0
            noise = max(noise, 0.006) if compressed else noise
            empty = self._lit(video, camera)
            boxes = self._add_targets(video := empty.clone(), labels, camera, noise, least)
            spots = video - empty
            video = sensor.add_defects(video, noise) if faulty else video
            video = sensor.sharpen(video) if least and chance(0.3) else video

        if chance(self.gain):
            video = sensor.change_gain(video)
        if chance(self.fixed_pattern):
            video = sensor.add_fixed_pattern(video, noise * log_uniform(0.2, 1.5))
        video = video if chance(self.noiseless) else sensor.add_noise(video, noise)
        video = sensor.add_impulses(video) if speckled else video
        video = sensor.add_overlay(video, labels) if happens(self.overlay) else video
        if compressed:
            coded = sensor.encode(video) if chance(self.h264) else sensor.compress(video)
            if spots is not None:
                sensor.ignore_erased(labels, spots, coded - video)
            video = coded
        return Example(video[None], labels[None, None], boxes)

    def paste(self, example: Example) -> Example:
        """Add things to one clip of real footage, in [0, 1], from torch's global random state."""
        video, labels = example.video[0].clone(), example.labels[0, 0].clone()
        camera = _fixed_camera(video)
        if self.task == "objects":
            self._add_objects(video, labels, camera, chance(self.water), thermal=False, noise=0)
        else:
            # The most restless tenth sets the level: compressed footage mostly repeats its pixels.
            changes = video[0, :, ::8, ::8].diff(dim=0).abs().nan_to_num(0, 0, 0)
            noise = max(changes.quantile(0.9).item() / 2.3, 1.5 / 255)
            self._add_targets(video, labels, camera, noise, _PLAIN_SNR)
        return Example(video[None], labels[None, None])

    def disturb(self, example: Example) -> Example:
        """Change the light and the lens of one clip of real footage, likewise."""
        video = self._lit(example.video[0], _fixed_camera(example.video))
        if self.task == "objects" and chance(self.thermal):
            video = sensor.defocus(video.mean(0, keepdim=True))
        return example._replace(video=video[None])

    def _background(self, camera: Camera, channels: int, windy: bool, afloat: bool) -> Tensor:
        world, rays, objects = camera.world, camera.rays(), self.task == "objects"
        if self.stills and chance(0.7):
            image = textures.borrow(pick(self.stills), world, channels)
        else:
            image = textures.generate(world, channels)
        if happens(self.blank):
            flat = textures.colour(channels, uniform(0, 0.05) if chance(0.25) else None)
            image = image.lerp(flat, pick((1, uniform(0.8, 1))))
        bent = weather.sway(rays, world, 4.0 if objects else 1.0) if windy else rays
        if happens(self.parallax):
            bent = weather.parallax(bent, camera.steady, world)
        video = look(image, bent, "bilinear" if objects else "bicubic")
        if self.pieces.clips and chance(self.filmed):
            video = weather.filmed(video, rays, world, pick(self.pieces.clips))
        video = weather.water(video, rays, world) if afloat else video
        video = weather.branches(video, rays, world) if objects and windy and chance(0.5) else video
        video = weather.smoke(video, rays) if objects and chance(self.smoke) else video
        return weather.clouds(video, rays, 0.3) if chance(self.clouds) else video

    def _lit(self, video: Tensor, camera: Camera) -> Tensor:
        if happens(self.lamps):  # some move with the camera, as glare does
            held = pick((camera, camera, _fixed_camera(video)))
            video = light.lamps(video, held.rays(), held.world)
        video = light.fog(video, camera.rays(), camera.world) if happens(self.fog) else video
        return light.dusk(video) if happens(self.dusk) else video

    def _add_objects(
        self,
        video: Tensor,
        labels: Tensor,
        camera: Camera,
        afloat: bool,
        thermal: bool,
        noise: float,
    ) -> None:
        crowd, length = chance(self.crowd), len(labels)
        early = slice(max(0, length // 3 - 1) * happens(self.late))
        empty = video[:, early].clone(), labels[early].clone()
        # A crowd, a flock or a queue of cars is of one kind.
        cutouts = self.pieces.objects
        cutouts = [pick(cutouts)] if crowd and cutouts and chance(0.5) else cutouts
        usual, walks = log_uniform(0.03, 0.15), crowd and chance(0.6)
        for number in range(whole(*self.count) * (4 if crowd else 1)):
            # Several large ones would leave too little of the scene in view.
            largest = max(self.radius[0], self.radius[1] / (1 + number) ** 0.7)
            share = usual * uniform(0.7, 1.3) if crowd else log_uniform(self.radius[0], largest)
            radius = share * min(camera.size)
            # What hardly leaves its place in a whole clip is part of the scene.
            speed = max(log_uniform(*self.speed), uniform(1.2, 4) * radius / length)
            if chance(self.stopping / (4 if crowd else 1)):
                way = sojourn(camera, max(speed, uniform(5, 14) * radius / length), radius)
            else:
                way = Route(route(camera, speed, False, radius), torch.arange(float(length)))
            looks = {"afloat": afloat, "walks": walks or chance(0.2), "thermal": thermal}
            add_object(video, labels, camera, way, radius, noise=noise, cutouts=cutouts, **looks)
        video[:, early], labels[early] = empty

    def _add_targets(
        self, video: Tensor, labels: Tensor, camera: Camera, noise: float, least_snr: float
    ) -> Tensor:
        boxes, swarm = [torch.zeros(0, 5, dtype=torch.long)], happens(self.swarm)
        for _ in range(whole(*self.count) * (6 if swarm else 1)):
            snr = log_uniform(min(max(self.snr[0], least_snr), self.snr[1]), self.snr[1])
            width, speed, shape = log_uniform(*self.width), log_uniform(*self.speed), None
            if hard := happens(self.hard):
                shape = block(width := max(0.4, width * pick((1, 0.2))))
                snr = max(snr, 2 / width)
            elif happens(self.resolved):
                shape, snr = craft(width := log_uniform(1.5, 5)), max(snr, _PLAIN_SNR)
            elif self.pieces.targets and chance(0.3):
                shape, width = pick(self.pieces.targets).rot90(whole(0, 3)), 1.5
            faint = snr * max(width, 0.7) < 4  # it shows only along a steady path
            speed = min(speed, uniform(0.15, 1.5)) if faint else speed
            path = route(camera, speed, not faint and chance(self.stopping / 2))
            path = path.round() if hard and chance(0.6) else path  # or it is shared between pixels
            peak = snr * noise * (-1 if chance(self.dark) else 1)
            boxes.append(add_target(video, labels, camera, path, width, peak, shape))
        return torch.cat(boxes)

    @property
    def pieces(self) -> Material:
        """The material, which may be empty."""
        return self.material or Material()

    @cached_property
    def stills(self) -> list[Tensor]:
        """The images that scenes are set in."""
        sources = (open_footage(os.path.expandvars(path)).frames() for path in self.backgrounds)
        stop = _STILL_SPACING * _STILLS
        frames = (frame for source in sources for frame in islice(source, 0, stop, _STILL_SPACING))
        own = [unit_range(as_clip([frame]))[0, :, 0] for frame in frames]
        return [*own, *self.pieces.stills]


def _fixed_camera(video: Tensor) -> Camera:
    return Camera.draw(video.shape[-3], (video.shape[-2], video.shape[-1]), 0, 0)


def unit_range(video: Tensor) -> Tensor:
    """As floats in [0, 1]. 8-bit frames keep their levels; any others are stretched."""
    if video.dtype == torch.uint8:
        return video / 255
    video = video.float()
    low, high = (video.nan_to_num(fill, fill, fill) for fill in (torch.inf, -torch.inf))
    return (video - low.min()) / (high.max() - low.min()).clamp(min=1e-30)


# Without the effects that make a thing hard to see, or to tell from its scene.
PLAIN = Simulator(
    stopping=0,
    late=0,
    impulses=0,
    compression=0,
    lamps=0,
    fog=0,
    dusk=0,
    parallax=0,
    blank=0,
    overlay=0,
    hard=0,
    resolved=0,
    swarm=0,
)

# The test of dim targets: SNR 1 to 3, on a noisy sensor that jitters. Its scenes never change, so
# that figures stay comparable.
DIM_TARGETS = replace(
    PLAIN,
    count=(1, 2),
    snr=(1.0, 3.0),
    width=(0.8, 1.6),
    speed=(0.15, 1.5),
    noise=(0.01, 0.04),
    shake=(0.3, 1.5),
    pan=0,
    jitter=1,
    foliage=0,
    defects=0,
    noiseless=0,
)
