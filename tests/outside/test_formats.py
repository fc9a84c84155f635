"""Arrays, JPEG 2000, archives and large scenes, against the programs that write them."""

import gzip
import io
import shutil
import tarfile
import zipfile

import numpy as np
import pytest
import tifffile
from PIL import Image

from programs import attempt, picture, run, tiles_of, write_classes

RANDOM = np.random.default_rng(0)


def assert_read_as(folder, wanted):
    tiles = tiles_of(folder, folder.with_name("tiles"))
    assert {tile["scene"] for tile in tiles} == set(wanted)
    for tile in tiles:
        np.testing.assert_array_equal(tile["pixels"], wanted[tile["scene"]], err_msg=tile["scene"])


def test_arrays(tmp_path):
    (folder := tmp_path / "arrays").mkdir()
    wanted = {}
    for kind in "u1", "<u2", ">u2", "i1", ">i2", "<i4", "<i8", "<u4", "<f2", "<f4", ">f4", "<f8":
        values = RANDOM.uniform(0 if "u" in kind else -100, 100, (9, 11, 5)).astype(kind)
        forms = {
            "last": values,
            "first": values.transpose(2, 0, 1).copy(),
            "fortran": np.asfortranarray(values),
        }
        for form, array in forms.items():
            name = f"{form}_{kind.replace('<', 'l').replace('>', 'b')}"
            np.save(folder / name, array)
            wanted[name] = values.astype(np.float32)
    wanted["cube"] = RANDOM.integers(0, 256, (9, 9, 20), np.uint8)
    np.save(folder / "cube", wanted["cube"])
    wanted["grey"] = RANDOM.integers(0, 256, (9, 11), np.uint8)
    np.save(folder / "grey", wanted["grey"])
    assert_read_as(folder, wanted)


@pytest.mark.parametrize("shape", [(20, 9, 11, 3), (20, 3, 9, 11), (20, 28, 28)])
def test_a_stack_of_images_in_one_array(tmp_path, shape):
    stack = RANDOM.integers(0, 256, shape, np.uint8)
    np.save(tmp_path / "stack", stack)
    ours = np.stack(
        [tile["pixels"] for tile in tiles_of(tmp_path / "stack.npy", tmp_path / "tiles")]
    )
    np.testing.assert_array_equal(ours, stack.transpose(0, 2, 3, 1) if shape[1] == 3 else stack)


def test_arrays_beside_pictures_are_not_images_and_an_ambiguous_one_is_refused(tmp_path):
    photos = write_classes(tmp_path / "photos", "ab", 3)
    np.save(photos / "features", np.zeros((6, 512), np.float32))
    report = run("passl_data", "check", "--data", photos)
    assert (report["images"], report["left_out_files"]) == (6, 1)
    np.save(tmp_path / "cube", np.zeros((20, 30, 40), np.uint8))
    status, text, _ = attempt("passl_data", "check", "--data", tmp_path / "cube.npy")
    assert status == 2
    assert "one image with many bands, or many grey images" in text


def test_jpeg_2000(tmp_path):
    (folder := tmp_path / "files").mkdir()
    rgb = picture(RANDOM, 40, 50)
    sources = {
        "rgb.jp2": rgb,
        "bare.j2k": rgb,
        "grey.jp2": rgb[..., 0],
        "deep.jp2": rgb[..., 0].astype(np.uint16) * 200,
        "clear.jp2": np.dstack([rgb, rgb[..., 0]]),
    }
    for name, values in sources.items():
        Image.fromarray(values).save(folder / name, tile_size=(32, 32))
    Image.fromarray(rgb).save(folder / "lossy.jp2", irreversible=True, quality_layers=[10])
    assert_read_as(folder, {path.stem: np.asarray(Image.open(path)) for path in folder.iterdir()})


def test_an_archive_gives_what_its_folder_gives(tmp_path):
    photos = write_classes(tmp_path / "photos", ["cat", "dög"], 12, sides=(100, 140))
    shutil.make_archive(tmp_path / "a", "zip", tmp_path, "photos")
    shutil.make_archive(tmp_path / "a", "gztar", tmp_path, "photos")
    plain = gzip.decompress((tmp_path / "a.tar.gz").read_bytes())
    (tmp_path / "members.tgz").write_bytes(
        b"".join(gzip.compress(plain[i : i + 65536]) for i in range(0, len(plain), 65536))
        + bytes(99)
    )
    with zipfile.ZipFile(tmp_path / "windows.zip", "w") as archive:
        for path in sorted(photos.rglob("*.png"), reverse=True):
            archive.writestr(f"{path.parent.name}\\{path.name}", path.read_bytes())
        archive.writestr("__MACOSX/cat/._0.png", b"x")
    wanted = tiles_of(photos, tmp_path / "wanted")
    for name in "a.zip", "a.tar.gz", "members.tgz", "windows.zip":
        tiles = tiles_of(tmp_path / name, tmp_path / f"of-{name}")
        assert [tile["label"] for tile in tiles] == [tile["label"] for tile in wanted]
        for ours, theirs in zip(tiles, wanted, strict=True):
            np.testing.assert_array_equal(ours["pixels"], theirs["pixels"])


def npy_claiming(shape, kind="|u1"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": kind, "fortran_order": False, "shape": shape}
    )
    return file.getvalue() + bytes(100)


def saved(kind, **options):
    file = io.BytesIO()
    Image.fromarray(picture(RANDOM, 20, 20)).save(file, kind, **options)
    return file.getvalue()


def codestream_claiming(side, tile):
    stream = saved("JPEG2000", no_jp2=True)
    sides, tiles = side.to_bytes(4) * 2, tile.to_bytes(4) * 2
    return stream[:8] + sides + stream[16:24] + tiles + stream[32:]


def gif_claiming(side):
    file = saved("GIF")
    return file[:6] + side.to_bytes(2, "little") * 2 + file[10:]


def zipped(size=None, flip=False):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.bmp", saved("BMP"))
        if size:
            archive.filelist[0].file_size = size
    content = bytearray(file.getvalue())
    content[500] ^= flip
    return content


def tar_claiming(size):
    member = tarfile.TarInfo("a.png")
    member.size = size
    return gzip.compress(member.tobuf() + bytes(1 << 20))


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("wide.npy", npy_claiming((10**5, 10**5)), "the limit is 268 million"),
        ("short.npy", npy_claiming((16000, 16000), "<f4"), "cut short"),
        ("stack.npy", npy_claiming((10**9, 8, 8, 3)), "cut short"),
        ("overflow.npy", npy_claiming((2**40, 2**40)), "too large"),
        ("pickle.npy", npy_claiming((4, 4), "|O"), "plain integers or floats"),
        ("wide.j2k", codestream_claiming(10**5, 10**5), "the limit is 268 million"),
        ("tiles.j2k", codestream_claiming(250, 1), "lacks most of its tiles"),
        ("wide.gif", gif_claiming(65535), "the limit is 268 million"),
        ("big.zip", zipped(size=3 << 30), "over 2 GB"),
        ("flipped.zip", zipped(flip=True), "CRC"),
        ("short.zip", zipped()[:900], "cut short"),
        ("big.tar.gz", tar_claiming(3 << 30), "over the 2 GB"),
        ("short.tar.gz", tar_claiming(1 << 20)[:-300], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_past_the_limits_are_refused_in_little_memory(tmp_path, name, content, reason):
    (tmp_path / name).write_bytes(content)
    status, text, peak = attempt("passl_data", "check", "--data", tmp_path / name)
    assert status == 2, text
    assert reason in text
    assert peak < 150


def test_tiles_are_the_scenes_own_pixels(tmp_path):
    (folder := tmp_path / "scenes").mkdir()
    rgb = RANDOM.integers(0, 256, (2300, 200, 3), np.uint8)
    bands = RANDOM.integers(0, 4096, (170, 2300, 5), np.uint16)
    scenes = {
        "tiled": rgb,
        "strips": bands,
        "planar": bands,
        "palette": rgb[..., :1].repeat(3, 2),
        "wavelet": rgb,
        "small": rgb[:50],
    }
    tifffile.imwrite(folder / "tiled.tif", rgb, tile=(48, 80), bigtiff=True)
    tifffile.imwrite(
        folder / "strips.tif",
        bands,
        rowsperstrip=7,
        photometric="minisblack",
        planarconfig="contig",
    )
    tifffile.imwrite(
        folder / "planar.tif",
        bands.transpose(2, 0, 1),
        tile=(64, 48),
        photometric="minisblack",
        planarconfig="separate",
    )
    tifffile.imwrite(
        folder / "palette.tif",
        rgb[..., 0],
        tile=(48, 80),
        colormap=np.tile(257 * np.arange(256, dtype=np.uint16), (3, 1)),
    )
    Image.fromarray(rgb).save(folder / "wavelet.jp2", tile_size=(512, 512))
    Image.fromarray(rgb[:50]).save(folder / "small.png")
    covered = {name: np.zeros(scene.shape[:2], bool) for name, scene in scenes.items()}
    for tile in tiles_of(folder, tmp_path / "tiles", "--stride", 140, size=150):
        place = np.s_[
            int(tile["top"]) : int(tile["top"]) + 150, int(tile["left"]) : int(tile["left"]) + 150
        ]
        np.testing.assert_array_equal(
            tile["pixels"], scenes[tile["scene"]][place], err_msg=tile["path"]
        )
        covered[tile["scene"]][place] = True
    assert all(each.all() for each in covered.values())


def test_a_scene_past_the_limits_is_cut_in_little_memory(tmp_path):
    side, blank = 16896, np.full((512, 512), 240, np.uint8)
    spot = RANDOM.integers(0, 256, (512, 512), np.uint8)
    pieces = (spot if index == 33 * 20 + 32 else blank for index in range(33 * 33))
    tifffile.imwrite(
        tmp_path / "slide.svs",
        pieces,
        shape=(side, side),
        dtype=np.uint8,
        tile=(512, 512),
        compression="zlib",
        compressionargs={"level": 1},
    )
    _, text, _ = attempt("passl_data", "check", "--data", tmp_path / "slide.svs")
    assert "passl_data tile" in text
    status, text, peak = attempt(
        "passl_data",
        "tile",
        "--data",
        tmp_path / "slide.svs",
        "--size",
        512,
        "--output",
        tmp_path / "tiles",
    )
    assert status == 0, text
    assert peak < 120
    (only,) = (tmp_path / "tiles").rglob("*.png")
    assert only.name == "slide_y10240_x16384.png"
    np.testing.assert_array_equal(np.asarray(Image.open(only)), spot)
    status, text, _ = attempt(
        "passl_data", "tile", "--data", tmp_path / "slide.svs", "--output", tmp_path / "tiles"
    )
    assert (status, "is there already" in text) == (2, True)
