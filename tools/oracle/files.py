"""Image files as other libraries write them, each with the pixels that it should decode to."""

from __future__ import annotations

import io
import tarfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from oracle import unusual_files
from oracle.augmentations import picture
from oracle.writers import GDAL_NODATA, ORIENTATION, by_pillow, by_tifffile


def tagged(orientation: int) -> bytes:
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    return bytes(exif.tobytes())


def ordinary_files() -> dict[str, bytes]:
    """Those whose names begin with `same` hold exactly the picture."""
    rgb = picture().crop((0, 4, 28, 24))
    rgba = rgb.copy()
    rgba.putalpha(rgb.getchannel("G").point(lambda level: level + 1))
    deep = np.asarray(rgb).astype(np.uint16) * 257
    files = {f"same_{kind}": by_pillow(rgb, kind) for kind in ("png", "bmp", "ppm", "tiff")}
    files |= {
        "same_webp": by_pillow(rgb, "webp", lossless=True),
        "same_rgba_webp": by_pillow(rgba, "webp", lossless=True, exact=True),
        "same_rgba_png": by_pillow(rgba, "png"),
        "same_rgba_tiff": by_pillow(rgba, "tiff", compression="tiff_lzw"),
        "same_planar_tiff": by_tifffile(
            np.asarray(rgb).transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
        ),
        "palette_png": by_pillow(rgb.quantize(13), "png"),
        "palette_tiff": by_pillow(rgb.quantize(13), "tiff"),
        "one_bit_png": by_pillow(rgb.convert("1"), "png"),
        "grey_alpha_png": by_pillow(rgba.convert("LA"), "png"),
        "grey_jpeg": by_pillow(rgb.convert("L"), "jpeg"),
        "cmyk_jpeg": by_pillow(rgb.convert("CMYK"), "jpeg"),
        "progressive_jpeg": by_pillow(rgb, "jpeg", progressive=True),
        "turned_png": by_pillow(rgb, "png", exif=tagged(6)),
        "turned_webp": by_pillow(rgb, "webp", lossless=True, exif=tagged(8)),
        "turned_tiff": by_pillow(rgb, "tiff", tiffinfo={ORIENTATION: 3}),
    }
    files |= {f"turned_jpeg_{i}": by_pillow(rgb, "jpeg", exif=tagged(i)) for i in range(1, 9)}
    files["same_16_bit_tiff"] = by_tifffile(deep, photometric="rgb", tile=(16, 16), byteorder=">")
    files["same_float_tiff"] = by_tifffile((deep / 65535).astype(np.float32), photometric="rgb")
    return files


def deep_files() -> dict[str, tuple[bytes, Any]]:
    ramp = np.linspace(0, 65535, 18 * 20).reshape(18, 20, 1).astype(np.uint16)
    bands = np.random.default_rng(0).integers(0, 10_000, (18, 20, 13), dtype=np.uint16)
    planes = bands.transpose(2, 0, 1)
    grey = {"photometric": "minisblack"}
    contiguous = grey | {"planarconfig": "contig"}
    signed = (bands[..., :1].astype(np.int16) - 5000).astype(np.int16)
    marked = np.where(ramp < 9000, -7, ramp / 65535).astype(np.float32)[..., 0]
    missing = np.where(marked < 0, np.nan, marked)[..., None]
    return {
        "ramp": (by_pillow(Image.fromarray(ramp[..., 0]), "png"), ramp),
        "ramp_12": (by_pillow(Image.fromarray(ramp[..., 0] >> 4), "png"), ramp >> 4),
        "bands_2": (by_tifffile(bands[..., :2], **contiguous), bands[..., :2]),
        "bands_4": (by_tifffile(bands[..., :4], **contiguous), bands[..., :4]),
        "bands_13": (by_tifffile(bands, **contiguous, compression="zlib"), bands),
        "planar_13": (by_tifffile(planes, **grey, planarconfig="separate", tile=(16, 16)), bands),
        "pages_13": (by_tifffile(planes, **grey), bands),
        "rows_13": (by_tifffile(bands), bands),
        "marked": (by_tifffile(marked, extratags=[(GDAL_NODATA, "s", 0, "-7")]), missing),
        "signed": (by_tifffile(signed[..., 0]), signed),
        "double": (by_tifffile(signed[..., 0] / 8), signed / 8),
    }


def shard(kind: int, members: Mapping[str, bytes | tuple[bytes, str]]) -> bytes:
    """A pair stands for a kind of link, and its target."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=kind) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                member.type, member.linkname = content
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def record() -> dict[str, Tensor]:
    files = ordinary_files()
    result = {}
    for name, content in files.items():
        opened = Image.open(io.BytesIO(files["same_png"] if name.startswith("same") else content))
        upright = ImageOps.exif_transpose(opened).convert("RGB")
        result[f"rgb.{name}"] = torch.tensor(np.asarray(upright))
    for name, (content, values) in deep_files().items():
        files[name] = content
        result[f"values.{name}"] = torch.tensor(values.astype(np.float32))
    for name, (content, values) in (unusual_files.tiffs() | unusual_files.others()).items():
        files[name] = content
        result[f"unusual.{name}"] = torch.tensor(np.atleast_3d(values).astype(np.float16))
    files |= unusual_files.volumes()
    long_name = "schön " * 12 + "/" + "x" * 60
    members = {
        "a.png": files["same_png"],
        "a.cls": b"7\n",
        "._a.png": b"litter",
        f"{long_name}.cls": b"3",
        f"{long_name}.json": b"{}",
        f"{long_name}.jpg": files["grey_jpeg"],
    }
    kinds = {"ustar": tarfile.USTAR_FORMAT, "gnu": tarfile.GNU_FORMAT, "pax": tarfile.PAX_FORMAT}
    files |= {f"shard_{name}": shard(kind, members) for name, kind in kinds.items()}
    tree: dict[str, bytes | tuple[bytes, str]] = {
        "../all/ill/p1/a.png": files["same_png"],
        "../all/ill/p2/b.png": (tarfile.LNKTYPE, "../all/ill/p1/a.png"),
        "../all/well/p3/c.png": (tarfile.SYMTYPE, "../../ill/p1/a.png"),
    }
    dotted = {"p.1.png": b"", "p.1.cls": b"x", "p.2.png": b"", "p.2.cls": b"y"}
    files["shard_tree"] = shard(tarfile.GNU_FORMAT, tree)
    files["shard_dotted"] = shard(tarfile.GNU_FORMAT, dotted)
    as_bytes = {f"file.{n}": torch.tensor(list(c), dtype=torch.uint8) for n, c in files.items()}
    return {name: value.contiguous() for name, value in (result | as_bytes).items()}
