"""DICOM against pydicom, on the test files that come with it."""

import shutil
import warnings
import zlib
from pathlib import Path

import data_store
import numpy as np
import pydicom
import pytest
from pydicom import pixels

from programs import attempt, rows_of, run, tiles_of, train

FOLDERS = [
    Path(pydicom.__file__).parent / "data/test_files",
    Path(data_store.__file__).parent / "data",
]
IN_UNITS = ("-o", "data.range=[-1000,1000]")
warnings.filterwarnings("ignore", module="pydicom")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A folder of the files that pydicom can decode, and their data sets and frames by name."""
    folder, found = tmp_path_factory.mktemp("dicom"), {}
    for path in sorted(path for each in FOLDERS for path in each.glob("*.dcm")):
        try:
            tags = pydicom.dcmread(path)
            # Pillow has the same libjpeg as we do. Other decoders round differently.
            is_baseline = tags.file_meta.TransferSyntaxUID == pydicom.uid.JPEGBaseline8Bit
            frames = list(pixels.iter_pixels(tags, decoding_plugin="pillow" if is_baseline else ""))
        except Exception:
            continue
        found[path.stem] = tags, frames
        shutil.copy(path, folder)
    return folder, found


def group(tags, frame, name):
    for groups, index in (
        ("PerFrameFunctionalGroupsSequence", frame),
        ("SharedFunctionalGroupsSequence", 0),
    ):
        if groups in tags and name in tags[groups][index]:
            return tags[groups][index][name][0]
    return tags


def expected(tags, index, frame, windowed):
    """What the manual describes, by pydicom's own functions."""
    if tags.PhotometricInterpretation == "PALETTE COLOR":
        colors = pixels.apply_color_lut(frame, tags)
        # pydicom reads a plain palette as little-endian, whatever the file is.
        if "RedPaletteColorLookupTableData" in tags and not tags.original_encoding[1]:
            colors = colors.byteswap()
        return np.round(colors / np.iinfo(colors.dtype).max * 255)
    bits = tags.get("BitsStored", 32)
    if frame.ndim == 3:
        return frame if bits == 8 else frame / (2**bits - 1)
    is_inverted = tags.PhotometricInterpretation == "MONOCHROME1"
    if is_inverted and not windowed:
        frame = (-1 if tags.PixelRepresentation else 2**bits - 1) - frame.astype(int)
    values = pixels.apply_modality_lut(
        frame, group(tags, index, "PixelValueTransformationSequence")
    )
    if not windowed:
        return values
    window = group(tags, index, "FrameVOILUTSequence")
    if tags.get("VOILUTSequence"):
        shown = pixels.apply_voi(values, tags) / (2 ** tags.VOILUTSequence[0].LUTDescriptor[2] - 1)
    elif window.get("WindowWidth"):
        plain = pydicom.Dataset()
        plain.PhotometricInterpretation, plain.BitsStored, plain.PixelRepresentation = (
            "MONOCHROME2",
            16,
            0,
        )
        plain.WindowCenter, plain.WindowWidth = window.WindowCenter, window.WindowWidth
        plain.VOILUTFunction = window.get("VOILUTFunction", "LINEAR")
        shown = pixels.apply_windowing(values.astype(float), plain) / 65535
    elif frame.dtype == np.uint8 and bits == 8 and np.array_equal(values, frame):
        return 255 - frame if is_inverted else frame
    else:
        inside = values[frame != tags.get("PixelPaddingValue", np.nan)].astype(float)
        shown = ((values - inside.min()) / max(np.ptp(inside), 1e-30)).clip(0, 1)
    return 1 - shown if is_inverted else shown


@pytest.mark.parametrize("windowed", [False, True])
def test_the_pixels_are_pydicoms(samples, tmp_path, windowed):
    folder, found = samples
    tiles = tiles_of(folder, tmp_path / "tiles", *([] if windowed else IN_UNITS))
    ours = {(tile["scene"], int(tile["frame"] or 0)): tile["pixels"] for tile in tiles}
    wrong, syntaxes = {}, set()
    for name, (tags, frames) in found.items():
        syntax = tags.file_meta.TransferSyntaxUID
        for index, frame in enumerate(frames):
            theirs = np.asarray(expected(tags, index, frame, windowed), dtype=float)
            if (name, index) not in ours:
                if np.ptp(theirs, axis=(0, 1)).any():  # a flat frame makes no tile
                    wrong[name] = "refused"
                continue
            error = np.abs(ours[name, index] - theirs).max()
            # JPEG lets decoders round differently, and Pillow has none for 12 bits.
            level = (0.004 if windowed else 1) if syntax == pydicom.uid.JPEGExtended12Bit else 0
            if error > level + 1e-6 * np.abs(theirs).max():
                wrong[name] = error
            syntaxes.add(syntax.name)
    print(len(found), "files in", sorted(syntaxes))
    assert len(found) > 100
    assert len(syntaxes) >= 12
    assert not wrong, str(wrong)


def test_no_damage_ends_the_process(samples, tmp_path):
    random = np.random.default_rng(0)
    small = [path for path in sorted(samples[0].iterdir()) if path.stat().st_size < 130_000]
    for path in small:
        whole = np.frombuffer(path.read_bytes(), np.uint8)
        start_of_pixels = max(0, whole.tobytes().rfind(b"\xe0\x7f\x10\x00"))
        for trial in range(24):
            damaged = whole.copy()
            low, high = [
                (128, start_of_pixels + 140),
                (start_of_pixels, start_of_pixels + 300),
                (0, len(whole)),
            ][trial % 3]
            places = random.integers(low, min(high, len(whole)), random.integers(1, 4))
            damaged[places] = random.choice([0, 255, *random.integers(0, 256, 3)], len(places))
            end = random.integers(len(whole)) if trial % 8 == 7 else len(whole)
            (tmp_path / f"{path.stem}-{trial}.dcm").write_bytes(damaged[:end].tobytes())
    status, text, peak = attempt("passl_data", "check", "--data", tmp_path)
    assert status == 2, text[-500:]
    assert "images cannot be read" in text, text[-500:]
    assert peak < 500


def ct_scan():
    return pydicom.dcmread(FOLDERS[0] / "CT_small.dcm")


def test_files_past_the_limits_are_refused_in_little_memory(tmp_path):
    huge = ct_scan()
    huge.Rows = huge.Columns = 65535
    huge.save_as(tmp_path / "huge.dcm")
    many = ct_scan()
    many.NumberOfFrames = 10**8
    many.save_as(tmp_path / "many.dcm")
    whole = (FOLDERS[0] / "CT_small.dcm").read_bytes()
    length = whole.index(b"\xe0\x7f\x10\x00OW") + 8
    (tmp_path / "long.dcm").write_bytes(whole[:length] + b"\xf0\xff\xff\xff" + whole[length + 4 :])
    deflated = (FOLDERS[0] / "image_dfl.dcm").read_bytes()
    deflater = zlib.compressobj(1, wbits=-15)
    bomb = b"".join(deflater.compress(bytes(1 << 24)) for _ in range(17)) + deflater.flush()
    (tmp_path / "bomb.dcm").write_bytes(
        deflated[: 144 + int.from_bytes(deflated[140:144], "little")] + bomb
    )
    status, text, peak = attempt("passl_data", "check", "--data", tmp_path, "--threads", 1)
    assert status == 2
    for reason in (
        "huge.dcm: it is 65535 x 65535",
        "many.dcm: its pixels are cut short",
        "long.dcm: its DICOM elements are damaged",
        "bomb.dcm: it is a deflated",
    ):
        assert reason in text
    assert peak < 600


def test_scans_without_endings_train_and_no_output_names_the_patient(tmp_path):
    random = np.random.default_rng(0)
    secrets = ["Quixotic^Zebedee", "ID-7731905", "19310229"]
    for index in range(24):
        scan = ct_scan()
        scan.PatientName, scan.PatientID, scan.StudyDescription = secrets
        scan.PixelData = (
            (scan.pixel_array + random.integers(0, 99, (128, 128))).astype("<i2").tobytes()
        )
        if index == 0:
            scan.PhotometricInterpretation, scan.Rows = "QUIXOTIC", 999
        path = tmp_path / "scans" / "ab"[index % 2] / f"IM{index:04}"
        path.parent.mkdir(parents=True, exist_ok=True)
        scan.save_as(path)
    scans, out = tmp_path / "scans", tmp_path / "out"
    small = ["max_steps=2", "data.image_size=16", "backbone.width=8"]
    model = train(scans, out / "run", *small, "data.range=[-1000,400]")
    assert run("passl_data", "check", "--data", scans)["class_sizes"] == {"a": 12, "b": 12}
    said = ""
    for words in [
        ("check",),
        ("explore", "--checkpoint", model, "--output", out / "found", "--select", 3),
        ("pack", "--output", out / "scans.pack"),
        ("tile", "--output", out / "tiles"),
        ("preview", "--output", out / "views.png"),
    ]:
        status, text, _ = attempt("passl_data", *words, "--data", scans)
        assert status == 0, text
        said += text
    assert len(rows_of(out / "found" / "images.csv")) == 23
    written = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    for secret in ["quixotic", "zebedee", *secrets[1:]]:
        assert secret.lower().encode() not in (written + said.encode()).lower()
