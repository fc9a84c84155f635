import numpy as np
import pytest

import passl


def write_picture(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"P6 %d %d 255\n" % pixels.shape[1::-1] + pixels.tobytes())


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """Writes a folder with three classes of images, and also returns each file's pixels."""
    root = tmp_path_factory.mktemp("pictures")
    random = np.random.default_rng(0)
    pixels = {}
    for index in range(48):
        path = root / "rgb"[index % 3] / f"{index}.ppm"
        pixels[path] = random.integers(0, 100, (12, 14, 3), np.uint8)
        pixels[path][..., index % 3] += 120
        write_picture(path, pixels[path])
    return root, pixels


@pytest.fixture(scope="session")
def tiny():
    return {"backbone.width": 4, "batch_size": 8, "log_every": 1, "method.queue_size": 20}


@pytest.fixture(scope="session")
def trained(pictures, tiny, tmp_path_factory):
    output = tmp_path_factory.mktemp("trained") / "run"
    passl.train("moco.yaml", tiny | {"max_steps": 6}, data=pictures[0], output=output)
    return output
