"""The data modules, on small sets written in each layout, and on the real ones."""

import shutil

import numpy as np
import pytest
import tifffile
import torch
from footage import save_cdnet, save_frames, save_movie
from PIL import Image
from torch_lrmod.training import Example, Label
from torch_lrmod.training import data as sets

SMALL = sets.Sampling(length=6, size=(64, 64), batch_size=3, clips=6)


def only(videos):
    (recording,) = videos.recordings("all")
    return recording


def labels_of(recording):
    return recording.read(range(recording.length)).labels[0, 0]


@pytest.fixture
def own(tmp_path):
    save_frames(tmp_path / "one/frames", np.zeros((4, 20, 30), np.uint8))
    return tmp_path


def test_cdnets_greys_regions_and_stray_files(tmp_path):
    folder = save_cdnet(tmp_path / "dataset/shadow/hall", length=5, span="2 99")
    greys = np.repeat(np.array([[0, 50, 85, 170, 255, 255]], np.uint8), 8, 1).repeat(40, 0)
    Image.fromarray(greys).convert("RGB").quantize(5).save(folder / "groundtruth/gt000003.png")
    Image.fromarray(np.arange(48)[None].repeat(40, 0) < 40).save(folder / "ROI.bmp")
    (folder / "input/Thumbs.db").write_text("x")
    recording = only(sets.CDnet(tmp_path))
    assert (recording.name, recording.group) == ("cdnet/hall", "shadow")
    assert (labels_of(recording)[0] == Label.IGNORED).all()
    assert labels_of(recording)[2, 0, ::8].tolist() == [0, 0, 2, 2, 1, 2]

    Image.new("1", (99, 40)).save(folder / "ROI.bmp")
    assert labels_of(recording)[2, 0, -1] == Label.OBJECT


def test_splits_go_by_scene_and_a_mistyped_one_is_refused(tmp_path):
    for name in ("office", "highway"):
        save_cdnet(tmp_path / "baseline" / name, length=3)
    for val, expected in ((None, "cdnet/office"), (["highway"], "cdnet/highway")):
        videos = sets.CDnet(tmp_path, val)
        assert [recording.name for recording in videos.recordings("val")] == [expected]
        assert expected not in videos.trained_on()
    with pytest.raises(ValueError, match="no video named 'ofice'"):
        sets.CDnet(tmp_path, ["ofice"]).recordings("val")
    with pytest.raises(ValueError, match="layout of UCSD"):
        sets.UCSD(tmp_path).recordings("val")


def test_nudt_sequences_of_differing_sizes_batch_together(tmp_path):
    sets.write_nudt_stand_in(tmp_path / "set", (1, 2, 3), (47, 85), length=8, side=30)
    videos = sets.NUDTMIRSDT(tmp_path / "set", sampling=SMALL)
    assert [x.group for x in videos.recordings("val")] == ["SNR <= 3", "SNR > 3"]
    for recording in videos.recordings("all"):
        t, x, y = (recording.boxes[:, :3] + torch.tensor([0, 1, 1])).T
        assert (labels_of(recording)[t, y, x] == Label.OBJECT).all()
    batches = list(videos.train_dataloader())
    assert any(batch.video.isnan().any() for batch in batches)
    assert all(torch.equal(x.video.isnan(), x.labels == Label.IGNORED) for x in batches)


def test_the_official_nudt_lists(data, tmp_path):
    sets.write_nudt_stand_in(tmp_path / "one", (1,), (), length=3, side=12)
    for name in ("train.txt", "test.txt"):
        shutil.copy(data / "nudt_mirsdt" / name, tmp_path)
    for number in range(1, 121):
        (tmp_path / f"Sequence{number}").symlink_to(tmp_path / "one/Sequence1")
    train, test = (sets.NUDTMIRSDT(tmp_path).recordings(split) for split in ("train", "val"))
    assert (len(train), len(test)) == (80, 20)
    assert sum(recording.group == "SNR <= 3" for recording in test) == 8


@pytest.mark.parametrize(("kind", "folder"), [(sets.Drone, "drone"), (sets.DAUB, "daub")])
def test_real_labels_match_those_converted_elsewhere(data, kind, folder):
    for recording in kind(data / folder).recordings("val"):
        path = data / "boxes" / f"{recording.name.split('/')[1]}.csv"
        assert recording.boxes.tolist() == np.loadtxt(path, int, delimiter=",", skiprows=1).tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_files_as_windows_saves_them(tmp_path, encoding):
    def resave(path, text):
        path.write_bytes(text.replace("\n", "\r\n\r\n").replace("/", "\\").encode(encoding))

    sets.write_nudt_stand_in(tmp_path / "nudt", (1,), (2,), length=3, side=12)
    resave(tmp_path / "nudt/test.txt", (tmp_path / "nudt/test.txt").read_text())
    assert sets.NUDTMIRSDT(tmp_path / "nudt").default_val == ("Sequence2",)

    resave(save_cdnet(tmp_path / "cd/a/b", length=4) / "temporalROI.txt", "2 3\n")
    assert list(only(sets.CDnet(tmp_path / "cd")).masks) == [1, 2]

    save_frames(tmp_path / "own/one/frames", np.zeros((4, 20, 30), np.uint8))
    resave(tmp_path / "own/one/points.csv", "Frame;X;Y;note\n1;9,6;5;é\n;;;\n")
    assert only(sets.OwnFootage(tmp_path / "own")).boxes.tolist() == [[1, 8, 3, 12, 7]]


@pytest.mark.parametrize("level", [1, 255])
@pytest.mark.parametrize("first", [0, 1])
def test_own_masks(own, level, first):
    masks = np.zeros((4, 20, 30), np.uint8)
    masks[2, 5:8, 10:14] = level
    save_frames(own / "one/masks", masks)
    if not first:
        for number in range(4):
            (own / f"one/masks/{number + 1}.png").rename(own / f"one/masks/m{number}.png")
    recording = only(sets.OwnFootage(own))
    assert np.array_equal(labels_of(recording), masks > 0)
    assert recording.boxes.tolist() == [[2, 10, 5, 13, 7]]


def test_frames_without_a_mask_are_ignored(own):
    (own / "one/masks").mkdir()
    Image.new("L", (30, 20)).save(own / "one/masks/3.png")
    assert labels_of(only(sets.OwnFootage(own, "objects")))[:, 0, 0].tolist() == [2, 2, 0, 2]


def test_a_box_holds_a_target_and_its_surround_is_ignored(own):
    (own / "one/boxes.csv").write_text("frame,x0,y0,x1,y1\n3,10,5,12,6\n")
    row = labels_of(only(sets.OwnFootage(own)))[3, 5, 5:17].tolist()
    assert row == [0, *[Label.IGNORED] * 4, Label.BOX, Label.BOX, *[Label.IGNORED] * 4, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame,x,y\n4,1,1\n", "names frame 4, but they run 0 to 3"),
        ("frame,x,y\n1,left,1\n", "expected a number"),
        ("frame,x,y\n1,1\n", "expected a number"),
        ("frame,x,y\n1,nan,1\n", "expected a number"),
        ("frame;x;y\n1;1.012;1\n", "thousands or a fraction"),
        ('frame,x,y\n1,"1,012",1\n', "thousands or a fraction"),
        ("1,1,1\n", "expected the columns frame, x, y"),
    ],
)
def test_a_faulty_label_file_is_named(own, text, message):
    (own / "one/points.csv").write_text(text)
    with pytest.raises(ValueError, match=rf"points\.csv: .*{message}"):
        labels_of(only(sets.OwnFootage(own)))


def test_a_mask_of_another_size_is_named(own):
    save_frames(own / "one/masks", np.zeros((4, 20, 31), np.uint8))
    with pytest.raises(ValueError, match=r"1\.png: it is 31x20, but its frame is 30x20"):
        labels_of(only(sets.OwnFootage(own)))


@pytest.mark.parametrize("task", ["targets", "objects"])
def test_unlabelled_footage_gets_pasted_things(tmp_path, task):
    save_movie(tmp_path / "yard.mkv", np.full((10, 48, 64), 30_000, np.uint16))
    for batch in sets.OwnFootage(tmp_path, task, sampling=SMALL).train_dataloader():
        assert (batch.labels == Label.OBJECT).any()


def test_augmentation_moves_labels_with_their_frames(own):
    frames = np.zeros((8, 60, 80), np.uint8)
    for t, frame in enumerate(frames):
        frame[10:30, 4 * t : 4 * t + 30] = 255
    save_frames(own / "one/frames", frames), save_frames(own / "one/masks", frames)
    videos = sets.OwnFootage(own, "objects", sampling=SMALL)
    for number in range(20):
        video, labels, _ = videos.numbered_clip(number)
        agree = ((video > 0.5) == (labels == Label.OBJECT))[labels != Label.IGNORED].float().mean()
        assert max(agree, 1 - agree) > 0.98  # it may have been inverted


def test_grey_and_colour_clips_batch_together():
    clips = [
        Example(torch.ones(1, c, t, 4, 5), torch.ones(1, 1, t, 4, 5)) for c, t in ((1, 3), (3, 4))
    ]
    batch = sets.collate(clips)
    assert batch.video.shape == (2, 3, 4, 4, 5)
    assert batch.labels[0, 0, :, 0, 0].tolist() == [1, 1, 1, Label.IGNORED]


def name_files(folder, names):
    folder.mkdir(parents=True)
    for name in names:
        Image.new("L", (30, 20)).save(folder / f"{name}.png")


@pytest.mark.parametrize(
    ("frames", "masks", "expected"),
    [
        (range(100, 104), ["m101", "m103"], {1: "m101", 3: "m103"}),
        (range(100, 104), range(4), dict(enumerate("0123"))),
        (range(1, 5), ["2_cam1", "4_cam1"], {1: "2_cam1", 3: "4_cam1"}),
        (["0.5", "1.5", "2.5"], ["1.5"], {1: "1.5"}),
        (range(100, 104), range(102, 106), "104.png: no frame has its number"),
        (range(1, 5), range(4), "0.png: no frame has its number"),
        (None, range(1, 5), dict(enumerate("1234"))),
        (None, [0, 3], {0: "0", 3: "3"}),
        (None, range(2, 6), "4.png: no frame has its number"),
        (None, range(1, 4), "masks count from 1"),
    ],
)
def test_masks_are_paired_with_frames_by_number(tmp_path, frames, masks, expected):
    name_files(tmp_path / "one/masks", masks)
    if frames is None:  # four frames, though the header counts those dropped in between
        save_movie(tmp_path / "one/a.avi", np.zeros((4, 20, 30), np.uint8), stamps=(0, 1, 5, 6))
    else:
        name_files(tmp_path / "one/frames", frames)
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            only(sets.OwnFootage(tmp_path))
    else:
        assert {k: x.stem for k, x in only(sets.OwnFootage(tmp_path)).masks.items()} == expected


@pytest.mark.parametrize(
    ("mode", "ground", "paint"),
    [
        ("RGBA", (0, 0, 0, 0), (0, 0, 0, 255)),
        ("RGBA", (255, 255, 255, 0), (255, 0, 0, 90)),
        ("RGBA", (0, 0, 0, 255), (255, 255, 255, 255)),
        ("LA", (255, 0), (0, 255)),
        ("RGB", (0, 0, 0), (0, 0, 1)),
        ("P", 1, 0),
    ],
)
@pytest.mark.parametrize("suffix", ["png", "webp"])
def test_a_mask_is_what_was_painted(own, mode, ground, paint, suffix):
    mask = Image.new(mode, (30, 20), ground)
    mask.paste(paint, (0, 0, 10, 5))
    if mode == "P":
        mask.putpalette([0, 0, 0, 255, 255, 255])
        mask.info["transparency"] = 1
    (own / "one/masks").mkdir()
    mask.save(own / f"one/masks/1.{suffix}", lossless=True)
    labels = labels_of(only(sets.OwnFootage(own, "objects")))[0]
    assert labels.sum() == labels[:5, :10].sum() == 50


def test_black_beside_colour_on_a_transparent_layer_is_ambiguous(own):
    mask = np.zeros((1, 20, 30, 4), np.uint8)
    mask[0, :5], mask[0, 5:9] = (0, 0, 0, 255), (255, 0, 0, 255)
    save_frames(own / "one/masks", mask)
    with pytest.raises(ValueError, match="black could be paint or background"):
        labels_of(only(sets.OwnFootage(own, "objects")))


def test_label_files_are_found_in_any_letter_case(tmp_path):
    save_frames(tmp_path / "own/one/Frames", np.zeros((4, 20, 30), np.uint8))
    (tmp_path / "own/one/Points.CSV").write_text("frame,x,y\n1,10,5\n")
    assert only(sets.OwnFootage(tmp_path / "own")).boxes.tolist() == [[1, 8, 3, 12, 7]]
    save_frames(tmp_path / "own/one/MASKS", np.zeros((4, 20, 30), np.uint8))
    assert len(only(sets.OwnFootage(tmp_path / "own", "objects")).masks) == 4

    folder = save_cdnet(tmp_path / "cd/a/b", length=4, span="2 3")
    Image.new("L", (48, 40)).save(folder / "ROI.bmp")
    for path in list(folder.iterdir()):
        path.rename(path.with_name(path.name.swapcase()))
    recording = only(sets.CDnet(tmp_path / "cd"))
    assert list(recording.masks) == [1, 2]
    assert (labels_of(recording) == Label.IGNORED).all()


def test_a_note_may_have_several_lines_but_an_open_quote_swallows_no_row(own):
    (path := own / "one/points.csv").write_text('frame,x,y,note\n0,5,5,"a,\n""b"""\n1,6,6,"c\n')
    assert only(sets.OwnFootage(own)).boxes[:, 0].tolist() == [0, 1]
    for last in ("c", 'c"'):
        path.write_text(f'frame,x,y,note\n0,5,5,"a\n1,6,6,b\n2,7,7,{last}\n')
        with pytest.raises(ValueError, match="a quote is left open before the row '1,6,6,b'"):
            labels_of(only(sets.OwnFootage(own)))


def test_a_clip_from_the_middle_of_any_source_is_those_frames(tmp_path):
    frames = np.random.default_rng(0).integers(0, 256, (40, 8, 10), np.uint8)
    save_movie(tmp_path / "movie.mkv", frames, coding={"g": "7"})
    np.save(tmp_path / "array.npy", frames)
    (tmp_path / "stacks/frames").mkdir(parents=True)
    for number, stack in enumerate(np.split(frames, [15, 22])):
        tifffile.imwrite(tmp_path / f"stacks/frames/{number}.tif", stack)
    recordings = sets.OwnFootage(tmp_path).recordings("all")
    assert [recording.length for recording in recordings] == [40] * 3
    for recording in recordings:
        assert np.array_equal(recording.read(range(17, 35, 3)).video[0, 0], frames[17:35:3])
