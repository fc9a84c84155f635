"""A run under train.sbatch ends as an undisturbed one does, whatever happens to its job."""

import json
import time
from pathlib import Path

from cluster import Cluster, until
from events import Event, Held, cancel, warn
from gate import Gate
from inputs import SAVED_STEP, TRAIN_SBATCH, Inputs, assert_same_files


def submit(cluster: Cluster, inputs: Inputs, *options: str, more: tuple[str, ...] = ()) -> str:
    return cluster.submit(*options, TRAIN_SBATCH, *inputs.training, "--output", "run", *more)


def held_in_training(cluster: Cluster, gate: Gate) -> Held:
    """The gate must be that of a backbone, which is written after the state."""
    held = Held(cluster, gate)
    metrics = gate.partial.with_name("metrics.jsonl")
    until("the next save", lambda: f'"step":{2 * SAVED_STEP},' in metrics.read_text())
    return held


def losses(run: Path) -> list[tuple[int, float | None]]:
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [(line["step"], line.get("loss")) for line in lines]


def assert_finished(cluster: Cluster, job: str, calm: Path) -> None:
    cluster.drain()
    assert cluster.field(job, "JobState") == "COMPLETED"
    run = cluster.folder / "run"
    assert_same_files(run, calm, "backbone.safetensors", "last.safetensors", "best.safetensors")
    assert losses(run) == losses(calm)
    assert '"versus_start"' in cluster.log(), "there are no closing scores"


def survives(event: Event, cluster: Cluster, inputs: Inputs) -> None:
    gate = Gate(cluster.folder / "run/backbone.safetensors")
    job = submit(cluster, inputs, "--nodes=2", *event.options, more=event.arguments)
    event.happen(held_in_training(cluster, gate))
    gate.open()
    cluster.drain()
    assert (cluster.field(job, "Restarts") != "0") == event.requeues
    if event.resumed_step and not event.requeues:
        assert cluster.field(job, "JobState") in ("CANCELLED", "FAILED")
        job = submit(cluster, inputs, "--nodes=2")
    assert_finished(cluster, job, inputs.calm(2))
    if event.resumed_step:
        assert f"continuing from step {event.resumed_step} " in cluster.log()


def submitted_twice(cluster: Cluster, inputs: Inputs) -> None:
    gate = Gate(cluster.folder / "run/backbone.safetensors")
    shared = ("--nodes=2", "--oversubscribe")
    first = submit(cluster, inputs, *shared)
    held_in_training(cluster, gate)
    second = submit(cluster, inputs, *shared)
    until("the second job's end", lambda: cluster.field(second, "JobState") == "FAILED")
    assert "another passl_train is running" in cluster.log()
    gate.open()
    assert_finished(cluster, first, inputs.calm(2))
    assert_finished(cluster, submit(cluster, inputs, *shared), inputs.calm(2))


def warned_before_the_first_step(cluster: Cluster, inputs: Inputs) -> None:
    gate = Gate(cluster.folder / "run/config.yaml")
    job = submit(cluster, inputs)
    warn(Held(cluster, gate))
    gate.open()
    assert_finished(cluster, job, inputs.calm(1))
    assert cluster.field(job, "Restarts") == "1"


def warned_after_the_last_step(cluster: Cluster, inputs: Inputs) -> None:
    gate = Gate(cluster.folder / "run/backbone.safetensors")
    only_at_the_end = ("-o", "checkpoint_every=1000")
    job = submit(cluster, inputs, "--nodes=2", more=only_at_the_end)
    warn(Held(cluster, gate))
    gate.open()
    assert_finished(cluster, job, inputs.calm(2))
    assert "stopped before the closing scores" in cluster.log()


def a_branch_restarts_from_its_own_state(cluster: Cluster, inputs: Inputs) -> None:
    cluster.run("passl_train", *inputs.training, "--output", "trunk", "-o", "max_steps=1")
    gate = Gate(cluster.folder / "run/backbone.safetensors")
    job = submit(cluster, inputs, more=("--resume", "trunk"))
    warn(held_in_training(cluster, gate))
    gate.open()
    cluster.drain()
    assert (cluster.field(job, "JobState"), cluster.field(job, "Restarts")) == ("COMPLETED", "1")
    assert_same_files(cluster.folder / "run", inputs.calm(1), "backbone.safetensors")


def restarts_are_limited(cluster: Cluster, inputs: Inputs) -> None:
    stuck = cluster.folder / "stuck"
    stuck.write_text("#!/bin/sh\nexit 75\n")
    stuck.chmod(0o755)
    job = submit(cluster, inputs, f"--export=ALL,PASSL_TRAIN={stuck},PASSL_MAX_RESTARTS=1")
    cluster.drain()
    assert (cluster.field(job, "JobState"), cluster.field(job, "Restarts")) == ("FAILED", "1")
    assert "Submitting it again continues" in cluster.log()


def nproc_saves_when_cancelled(cluster: Cluster, inputs: Inputs) -> None:
    """Slurm signals the hidden mpirun too, which would kill the ranks within two seconds."""
    gate = Gate(cluster.folder / "run/backbone.safetensors")
    wrap = f"--wrap=exec passl_train {' '.join(inputs.training)} --output run --resume --nproc 2"
    cluster.submit("--ntasks=2", "--nodes=1", wrap)
    held = held_in_training(cluster, gate)
    cancel(held)
    time.sleep(3)  # the event itself: a save that takes longer than that
    gate.open()
    cluster.drain()
    assert_finished(cluster, cluster.submit("--ntasks=2", "--nodes=1", wrap), inputs.calm(2))
    assert f"continuing from step {2 * SAVED_STEP + 1} " in cluster.log()


CASES = (
    warned_before_the_first_step,
    warned_after_the_last_step,
    a_branch_restarts_from_its_own_state,
    restarts_are_limited,
    submitted_twice,
    nproc_saves_when_cancelled,
)
