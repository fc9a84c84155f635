"""Runs clang-tidy on every source file, except those that passed with the very same content."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIDY = "clang-tidy-22"  # earlier ones also search the system's headers, and take far longer


def flags_of(entry: dict[str, str]) -> list[str]:
    words = shlex.split(entry["command"])
    flags = [word for word in words[: words.index("-o")] if word != "-Werror"]
    return [*flags, "-x", "c++"]


def fingerprint(entry: dict[str, str]) -> str:
    """Covers the flags, the checks, and the file with all it includes, wherever the checkout is."""
    flags = flags_of(entry)
    rule = subprocess.check_output([*flags, "-M", entry["file"]], cwd=entry["directory"], text=True)
    digest = hashlib.sha256(" ".join(flags).replace(str(ROOT), "").encode())
    digest.update(subprocess.check_output([TIDY, "--dump-config", entry["file"], "--"]))
    for name in shlex.split(rule.replace("\\\n", " "))[1:]:
        digest.update(Path(name).read_bytes())
    return digest.hexdigest()


def check(entry: dict[str, str], cache: Path) -> bool:
    stamp = cache / fingerprint(entry)
    if stamp.exists():
        return True
    result = subprocess.run(
        [TIDY, "--quiet", entry["file"], "--", *flags_of(entry)[1:]],
        cwd=entry["directory"],
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def is_ours(file: Path, build: Path) -> bool:
    """Whether it is a source file of the project, or one of the build's batches of them."""
    if file.is_relative_to(build.resolve()):
        return file.parent.name == "Unity"
    return file.is_relative_to(ROOT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)

    entries = json.loads((args.build / "compile_commands.json").read_text())
    # Each file once. Kernels are checked as the tests compile them, for the CPU.
    once = {
        entry["file"]: entry
        for entry in reversed(entries)
        if "nvcc" not in shlex.split(entry["command"])[0]
    }
    written = [entry for entry in once.values() if is_ours(Path(entry["file"]), args.build)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: check(entry, args.cache), written))
    print(f"clang-tidy: {sum(results)} of {len(results)} files and batches are clean")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
