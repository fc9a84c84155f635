"""Training and probing, as functions that mirror `passl_train` and `passl_probe`."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from passl import _native
from passl._arguments import Data, Path, as_yaml, count_or_zero, data_bytes, path_bytes, range_text
from passl._errors import InputError


def train(
    config: Path | None = None,
    overrides: Mapping[str, object] | Iterable[str] = (),
    on_step: Callable[[dict[str, float]], bool | None] | None = None,
    *,
    data: Data | None = None,
    output: Path | None = None,
    resume: bool | Path = False,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Does what `passl_train` does in one process, and returns what its `--json` prints.

    The result also has the resolved `recipe`, and `stopped`, which says whether the run ended
    early. `overrides` maps dotted keys to values, or is a list of "key=value" strings.

    `on_step` is called after each step with its `step`, `epoch`, `loss`, `lr` and `grad_norm`. On
    logged steps it also gets the other fields of that line of metrics.jsonl. If it returns False,
    the run saves and returns. If it raises, or on Ctrl-C, the run saves and the exception is then
    raised here.
    """
    if isinstance(overrides, Mapping):
        overrides = [f"{key}={as_yaml(value)}" for key, value in overrides.items()]
    elif isinstance(overrides, str):
        overrides = [overrides]

    def should_continue(figures: dict[str, float]) -> bool:
        counts = {key: int(figures[key]) for key in ("step", "epoch")}
        answer = on_step(figures | counts) if on_step else None
        return answer is None or bool(answer)

    # None starts a new run, and an empty path continues the one in the output folder.
    resume_from = (b"" if resume else None) if isinstance(resume, bool) else path_bytes(resume)
    summary = _native.train(
        path_bytes(config),
        [os.fsencode(each) for each in overrides],
        data_bytes(data),
        path_bytes(output),
        resume_from,
        dry_run,
        should_continue if on_step else None,
    )
    return dict(json.loads(summary))


def probe(
    checkpoint: Path,
    train: Data,
    val: Data | None = None,
    *,
    untrained: bool = False,
    fractions: float | Iterable[float] = (),
    device: str = "auto",
    value_range: tuple[float, float] | None = None,
    max_unreadable: float | None = None,
    with_masks: bool = False,
    image_size: int | None = None,
    group_column: str | None = None,
    cache: bool = True,
    save: Path | None = None,
) -> dict[str, Any]:
    """Scores a frozen backbone, and returns what `passl_probe --json` prints.

    The result includes `linear_top1`, `linear_top5` and `knn_top1`, in percent. Without `val`, up
    to 10,000 images are cross-validated in five folds, and of more a fifth is held out.
    `group_column` is `--group-column`, and `cache` says whether features are kept for later calls.
    `save` names a .safetensors file for the backbone with its probe, which `Classifier` opens.
    `checkpoint`, `value_range`, `max_unreadable`, `with_masks` and `image_size` mean what they do
    for `Encoder`.
    """
    shares = [
        float(share) for share in (fractions if isinstance(fractions, Iterable) else [fractions])
    ]
    if not all(0 < share <= 1 for share in shares):
        raise InputError(f"fractions is {shares}, but each must be above 0 and at most 1.")
    scores = _native.probe(
        path_bytes(checkpoint),
        data_bytes(train),
        data_bytes(val),
        untrained,
        device,
        shares,
        range_text(value_range),
        max_unreadable,
        with_masks,
        count_or_zero("image_size", image_size),
        group_column or "",
        cache,
        path_bytes(save),
    )
    return dict(json.loads(scores))
