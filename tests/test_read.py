import numpy as np
import pytest
import tifffile
from footage import save_frames, save_movie
from PIL import Image, ImageOps

from torch_lrmod import read_video

RANDOM = np.random.default_rng(0)
GREY = RANDOM.integers(0, 256, (12, 15, 21), np.uint8)
RGB = RANDOM.integers(0, 256, (12, 15, 21, 3), np.uint8)
THERMAL = RANDOM.integers(7000, 7300, GREY.shape, np.uint16)
DEEP_RGB = RANDOM.integers(0, 65536, RGB.shape, np.uint16)
FLOAT = RANDOM.normal(300, 0.1, GREY.shape).astype(np.float32)


def assert_reads_as(path, frames):
    video = read_video(path)[0].movedim(0, -1).numpy()
    np.testing.assert_array_equal(video, frames.reshape(*frames.shape[:3], -1), strict=True)


@pytest.mark.parametrize(
    ("frames", "name"),
    [
        (GREY, "{}.png"),
        (RGB, "кадр {}.BMP"),
        (THERMAL, "f_{}.PNG"),
        (THERMAL, "{}.tif"),
        (THERMAL, "{}.pgm"),
        (FLOAT, "{}.tiff"),
    ],
)
def test_a_folder_is_read_in_numeric_order_at_full_precision(tmp_path, frames, name):
    save_frames(tmp_path, frames, name)
    for litter in ("Thumbs.db", ".DS_Store", "._1.png"):
        (tmp_path / litter).write_bytes(b"litter")
    assert_reads_as(tmp_path, frames)


def test_a_folder_that_holds_input_and_a_glob(tmp_path):
    save_frames(tmp_path / "input", GREY, "in{}.png")
    Image.new("L", (5, 5)).save(tmp_path / "ROI.bmp")
    assert_reads_as(tmp_path, GREY)
    assert_reads_as(tmp_path / "input" / "in?.png", GREY[:9])


def test_mixed_modes_are_read_as_rgb(tmp_path):
    for number, (frame, mode) in enumerate(zip(GREY, ["L", "P", "RGB", "RGBA"] * 3, strict=True)):
        Image.fromarray(frame).convert(mode).save(tmp_path / f"{number}.png")
    assert_reads_as(tmp_path, np.stack([GREY] * 3, -1))


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("{}.png", "png", "rgb48be"),
        ("{}.png", "png", "rgba64be"),
        ("{}.ppm", "ppm", "rgb48be"),
        ("{}.tif", "tiff", "rgb48le"),
        ("all.png", "apng", "rgb48be"),
        ("all.mkv", "ffv1", "gbrp16le"),
    ],
)
def test_sixteen_bit_colour_keeps_its_precision(tmp_path, name, codec, pixels):
    path = tmp_path / name.format("%d").replace("all.png", "all.apng")
    save_movie(path, DEEP_RGB, codec, pixels, "rgb48le")
    assert_reads_as(tmp_path if "{" in name else path.rename(tmp_path / name), DEEP_RGB)


def test_stacks(tmp_path):
    first, *rest = map(Image.fromarray, THERMAL)
    first.save(tmp_path / "stack.tif", save_all=True, append_images=rest)
    np.save(tmp_path / "stack.npy", FLOAT.astype(">f4"))
    assert_reads_as(tmp_path / "stack.tif", THERMAL)
    assert_reads_as(tmp_path / "stack.npy", FLOAT)


@pytest.mark.parametrize("name", ["a b:c.mkv", "clip.AVI"])
@pytest.mark.parametrize("frames", [GREY, RGB, THERMAL])
def test_lossless_movies(tmp_path, name, frames):
    assert_reads_as(save_movie(tmp_path / name, frames), frames)


def test_ten_bit_grey_keeps_every_level(tmp_path):
    levels = RANDOM.integers(300, 600, GREY.shape, np.uint16)
    path = save_movie(tmp_path / "ten.mkv", levels, source="gray10le")
    assert (read_video(path)[0, 0].numpy() >> 6 == levels).all()


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [(), (2,), (1,)], ids=["plain", "across", "down"])
def test_the_display_matrix_is_applied(tmp_path, turns, mirrored):
    display = 90 * turns, 2 in mirrored, 1 in mirrored
    path = save_movie(tmp_path / "phone.mp4", RGB, "png", "rgb24", display=display)
    assert_reads_as(path, np.flip(np.rot90(RGB, turns, (1, 2)), mirrored))


def test_metadata_that_is_not_utf_8(tmp_path):
    path = save_movie(tmp_path / "old.avi", GREY)
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xe9t\xe9 "))
    assert_reads_as(path, GREY)


@pytest.mark.parametrize("frames", [RGB, DEEP_RGB], ids=["8", "16"])
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"compression": "lzw", "byteorder": ">"}, {"tile": (16, 16), "bigtiff": True}]
)
def test_a_colour_tiff_gives_every_page_at_its_depth(tmp_path, frames, planar, options):
    stored, layout = (np.moveaxis(frames, 3, 1), "separate") if planar else (frames, "contig")
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", planarconfig=layout, **options)
    assert_reads_as(tmp_path / "a.tif", frames)
    luma = read_video(tmp_path / "a.tif", grey=True)[0, 0].numpy()
    np.testing.assert_allclose(luma, frames @ [0.299, 0.587, 0.114], atol=0.51)


@pytest.mark.parametrize("mode", ["1", "LA", "P", "RGBA", "CMYK"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_looks_as_it_does_to_pillow(tmp_path, mode, orientation):
    image = Image.fromarray(RGB[0]).convert(mode)
    image.save(tmp_path / "a.tif", compression="tiff_lzw", tiffinfo={274: orientation})
    image.getexif()[274] = orientation
    upright = ImageOps.exif_transpose(image).convert("L" if mode in ("1", "LA") else "RGB")
    assert_reads_as(tmp_path / "a.tif", np.asarray(upright)[None])


def test_tiffs_with_thumbnails_inverted_greys_or_one_header(tmp_path):
    with tifffile.TiffWriter(tmp_path / "thumbnails.tif") as file:
        for frame in THERMAL:
            file.write(frame)
            file.write(frame[::4, ::4], subfiletype=1)
    tifffile.imwrite(tmp_path / "inverted.tif", 65535 - THERMAL, photometric="miniswhite")
    tifffile.imwrite(tmp_path / "imagej.tif", THERMAL, imagej=True, truncate=True)
    for path in tmp_path.iterdir():
        assert_reads_as(path, THERMAL)


def test_a_tiff_that_is_cut_or_has_two_stacked_axes_is_named(tmp_path):
    path = tmp_path / "stack.tif"
    for options in ({}, {"imagej": True}, {"imagej": True, "truncate": True}, {"compression": 8}):
        tifffile.imwrite(path, THERMAL, **options)
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with pytest.raises(ValueError, match=r"stack\.tif: cannot be decoded"):
            read_video(path)
    tifffile.imwrite(path, THERMAL.reshape(6, 2, 15, 21), imagej=True, metadata={"axes": "TCYX"})
    with pytest.raises(ValueError, match="several axes"):
        read_video(path)


TIMES = [round(0.04 * k, 2) for k in range(0, 36, 3)]


@pytest.mark.parametrize(
    "names",
    [
        [f"{time}" for time in TIMES],
        [f"t={time:g}s" for time in TIMES],
        [f"{time:g}" for time in np.arange(12) / 4],
        [f"cam.1_{str(1700000000 + time).replace('.', ',')}" for time in TIMES],
        [f"{time:.2f}" for time in np.arange(12) * 1.5],
        [f"take1.{k}" for k in range(1, 13)],
        [f"{second}.{nanoseconds}" for second in (7, 8) for nanoseconds in (5, 900, 12345)],
    ],
    ids=lambda names: names[1],
)
def test_frames_named_by_decimal_time_or_with_dotted_counts(tmp_path, names):
    for name, frame in zip(names, GREY, strict=False):
        Image.fromarray(frame).save(tmp_path / f"{name}.png")
    assert_reads_as(tmp_path, GREY[: len(names)])


def test_names_that_could_be_either_are_refused(tmp_path):
    for name in ("7.3", "7.6", "7.12"):
        Image.fromarray(GREY[0]).save(tmp_path / f"{name}.png")
    with pytest.raises(ValueError, match=r"7\.3\.png: as a count .* pad the numbers"):
        read_video(tmp_path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda path: Image.new("L", (9, 9)).save(path),
            "7.png: it is 9x9 at 8 bits, but 1.png is 21x15",
        ),
        (lambda path: Image.fromarray(THERMAL[0]).save(path), "7.png: it is 21x15 at 16 bits"),
        (lambda path: path.write_bytes(path.read_bytes()[:150]), "7.png: cannot be decoded"),
        (lambda path: path.write_bytes(b""), "7.png: cannot be decoded"),
        (lambda path: Image.new("1", (10_000, 9_000)).save(path), "7.png: .* limit of 8K"),
    ],
)
def test_a_bad_frame_is_named(tmp_path, damage, message):
    damage(save_frames(tmp_path, GREY) / "7.png")
    with pytest.raises(ValueError, match=message):
        read_video(tmp_path)


def test_paths_without_footage(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.mp4"):
        read_video(tmp_path / "absent.mp4")
    with pytest.raises(ValueError, match="holds no frames"):
        read_video(tmp_path)
    for name in ("notes.txt", "notes.mp4", "notes.npy"):
        (tmp_path / name).write_text("not a video\n" * 200)
        with pytest.raises(ValueError, match=name):
            read_video(tmp_path / name)
