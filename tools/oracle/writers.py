"""The bytes of image files, as Pillow and tifffile write them."""

from __future__ import annotations

import io

import tifffile
from PIL import Image

ORIENTATION, GDAL_NODATA = 0x112, 42113


def by_pillow(image: Image.Image, kind: str, **options: object) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def by_tifffile(values: object, **options: object) -> bytes:
    file = io.BytesIO()
    tifffile.imwrite(file, values, **options)
    return file.getvalue()
