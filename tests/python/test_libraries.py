import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import passl

BUILT = re.search(r"built with CUDA (\d+)", passl.describe_build())
NCCL = re.search(r"/\S+/libnccl\.so\.2", passl.describe_build())
pytestmark = pytest.mark.skipif(not (BUILT and NCCL), reason="the build has no CUDA or no NCCL")


def install_nccl(folder, cuda):
    """Puts a library where pip would. Any small one will do, since nothing calls it."""
    (folder / f"nvidia_nccl_cu{cuda}-2.28.9.dist-info").mkdir(parents=True)
    file = folder / "nvidia/nccl/lib/libnccl.so.2"
    file.parent.mkdir(parents=True)
    shutil.copy(re.search(r"/\S+/libz\.so\S*", Path("/proc/self/maps").read_text())[0], file)
    return str(file)


def described(script, cwd, **variables):
    words = [sys.executable, "-c", f"{script}; import passl; print(passl.describe_build())"]
    return subprocess.check_output(words, cwd=cwd, env=os.environ | variables, text=True)


def test_it_takes_the_library_of_pips_package_for_its_own_cuda(tmp_path):
    wrong = install_nccl(tmp_path / "old", int(BUILT[1]) - 1)
    right = install_nccl(tmp_path / "new", BUILT[1])
    script = f"import sys; sys.path += {[str(tmp_path / 'old'), str(tmp_path / 'new')]}"
    assert right in described(script, tmp_path, LD_LIBRARY_PATH="")
    assert wrong in described(script, tmp_path, LD_LIBRARY_PATH=str(Path(wrong).parent))


def test_it_loads_nothing_from_the_current_folder(tmp_path):
    install_nccl(tmp_path, BUILT[1])
    assert "nvidia/nccl" not in described("pass", tmp_path).replace(NCCL[0], "")
