"""Image files that are sound but rare, each with the values that it should decode to."""

from __future__ import annotations

import io
import struct
from typing import Any

import numpy as np
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from oracle.augmentations import picture
from oracle.writers import GDAL_NODATA, ORIENTATION, by_pillow, by_tifffile

XMP, XMP_TAG = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>', 700
Cases = dict[str, tuple[bytes, Any]]


def without_second_tile(content: bytes) -> bytes:
    """As GDAL's SPARSE_OK leaves it."""
    file = io.BytesIO(content)
    with tifffile.TiffFile(file, mode="r+b") as tiff:
        for name in ("TileOffsets", "TileByteCounts"):
            tag = tiff.pages[0].tags[name]
            tag.overwrite([0 if i == 1 else value for i, value in enumerate(tag.value)])
    return file.getvalue()


def with_pages(*pages: tuple[Any, int]) -> bytes:
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for values, kind in pages:
            writer.write(values, subfiletype=kind, metadata=None)
    return file.getvalue()


def tiffs() -> Cases:
    rng = np.random.default_rng(0)
    bands = rng.integers(1, 256, (18, 20, 6), dtype=np.uint8)
    grey, planes, rgb = bands[..., 0], bands.transpose(2, 0, 1), bands[..., :3]
    narrow = planes[:, :, :4]  # with more bands than columns
    hole = np.zeros((18, 20, 1), bool)
    hole[:16, 16:] = True
    palette = rng.integers(0, 256, (3, 256), dtype=np.uint16)
    colours = palette.T[grey]
    tiled = {"tile": (16, 16)}
    indexed = tiled | {"photometric": "palette", "colormap": palette * 257}
    white = {"photometric": "miniswhite"}
    stack = {"photometric": "minisblack", "metadata": {"axes": "CYX"}}
    marker = {"extratags": [(GDAL_NODATA, "s", 0, "999")]}
    deep, signed = grey.astype(np.uint16), grey.astype(np.int16) - 100
    thumbnail = (grey[::3, ::3], 1)
    sparse = {
        "raw": (by_tifffile(rgb, **tiled), rgb * ~hole),
        "deflate": (by_tifffile(rgb, **tiled, compression="zlib"), rgb * ~hole),
        "palette": (by_tifffile(grey, **indexed), colours * ~hole),
        "marked": (by_tifffile(deep, **tiled, **marker), np.where(hole, 999, deep[..., None])),
    }
    return {f"sparse_{name}": (without_second_tile(f), v) for name, (f, v) in sparse.items()} | {
        "palette_tiles": (by_tifffile(grey, **indexed), colours),
        "half": (by_tifffile((grey / 256).astype(np.float16)), grey / 256),
        "ome_bands": (by_tifffile(narrow, ome=True, **stack), bands[:, :4]),
        "named_axes": (by_tifffile(narrow, **stack), bands[:, :4]),
        "imagej_one_page": (
            by_tifffile(planes.astype(">u2"), imagej=True, truncate=True, byteorder=">", **stack),
            bands,
        ),
        "thumbnail_first": (with_pages(thumbnail, (grey, 0)), grey),
        "thumbnail_between": (with_pages((grey, 0), thumbnail, (planes[1], 0)), bands[..., :2]),
        "white_bands": (by_tifffile(bands, **white, planarconfig="contig"), 255 - bands),
        "white_signed": (by_tifffile(signed, **white), ~signed),
        "white_float": (by_tifffile((grey / 256).astype(np.float32), **white), 1 - grey / 256),
        "xmp_tiff": (
            by_tifffile(grey, extratags=[(XMP_TAG, "B", len(XMP), XMP)]),
            np.rot90(grey, -1),
        ),
    }


def as_pillow_reads(content: bytes) -> tuple[bytes, Any]:
    return content, np.asarray(
        ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB")
    )


def others() -> Cases:
    """Those that end early have the values of the whole file."""
    rgb = picture().crop((0, 4, 20, 22))
    later = {"save_all": True, "append_images": [rgb.rotate(90)]}
    as_long = b"Exif\0\0MM\0*" + struct.pack(">IHHHIII", 8, 1, ORIENTATION, 4, 1, 6, 0)
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    whole = {
        "gif": by_pillow(rgb, "gif", interlace=True, **later),
        "animated_webp": by_pillow(rgb, "webp", lossless=True, **later),
        "long_orientation": by_pillow(rgb, "png", exif=as_long),
        "xmp_png": by_pillow(rgb, "png", pnginfo=text),
        "xmp_webp": by_pillow(rgb, "webp", lossless=True, xmp=XMP),
        "xmp_jpeg": by_pillow(rgb, "jpeg", xmp=XMP),
    }
    cases = {name: as_pillow_reads(content) for name, content in whole.items()}
    for name, content, lost in [
        ("no_end_png", by_pillow(rgb, "png"), 12),
        ("no_end_jpeg", by_pillow(rgb, "jpeg"), 2),
        ("no_end_progressive_jpeg", by_pillow(rgb, "jpeg", progressive=True), 2),
    ]:
        cases[name] = (content[:-lost], as_pillow_reads(content)[1])
    return cases


def volumes() -> dict[str, bytes]:
    """More than one image each."""
    values = np.zeros((2, 3, 5, 6), np.uint8)
    return {
        "volume_rgb": by_tifffile(
            values.transpose(0, 2, 3, 1), ome=True, metadata={"axes": "ZYXS"}
        ),
        "volume_imagej": by_tifffile(values, imagej=True, metadata={"axes": "ZCYX"}),
    }
