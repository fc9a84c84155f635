"""A sweep ends as an undisturbed one does, whatever happens to its winner in the first round."""

from cluster import Cluster, until
from events import Event, Held, cancel
from gate import Gate, waiter_on
from inputs import Inputs, assert_same_files
from training import held_in_training

# The file that a trial is about to write in each phase.
PHASES = {"training": "backbone.safetensors", "scoring": "scores-1.json"}


class HeldSweep:
    """A sweep that has been submitted, and whose winner has come to a phase."""

    def __init__(self, cluster: Cluster, inputs: Inputs, phase: str, *options: str) -> None:
        self.cluster = cluster
        self.inputs = inputs
        self.folder = cluster.folder / "sweep"
        self.trial = self.folder / "trials" / inputs.winner
        cluster.run(*inputs.sweeping, "--output", self.folder, "--slurm")
        self.gate = Gate(self.trial / PHASES[phase])
        self.said = cluster.run(self.folder / "submit.sh", *options)
        self.held = (held_in_training if phase == "training" else Held)(cluster, self.gate)

    def go_on(self) -> None:
        self.gate.open()
        self.cluster.drain()

    def submit_after_cancel(self) -> None:
        assert not (self.folder / "best.yaml").exists(), "the sweep went on without its winner"
        assert not list(self.folder.glob("trials/*/failure-*"))
        self.cluster.run(self.folder / "submit.sh")
        self.cluster.drain()

    def assert_finished(self) -> None:
        results = ("results.csv", "results.json", "best.yaml", "best/backbone.safetensors")
        assert_same_files(self.folder, self.inputs.sweep, *results)


def survives(event: Event, phase: str, cluster: Cluster, inputs: Inputs) -> None:
    sweep = HeldSweep(cluster, inputs, phase, *event.options)
    event.happen(sweep.held)
    sweep.go_on()
    assert (cluster.field(sweep.held.job, "Restarts") != "0") == event.requeues
    if event.happen is cancel:
        assert "round 1 is not over" in cluster.log()
        sweep.submit_after_cancel()
    sweep.assert_finished()
    if event.resumed_step and phase == "training":
        assert f"continuing from step {event.resumed_step} of {sweep.trial}" in cluster.log()


def submitted_twice(phase: str, cluster: Cluster, inputs: Inputs) -> None:
    sweep = HeldSweep(cluster, inputs, phase)
    again = cluster.attempt(sweep.folder / "submit.sh")
    assert again.returncode == 2 and "in the queue already" in again.stderr, again
    cluster.submit(f"--chdir={sweep.folder}", sweep.folder / "trial.sbatch", 1)
    until("the trial's second process", lambda: waiter_on(sweep.trial / ".lock"))
    sweep.go_on()
    sweep.assert_finished()


def the_printed_command_cancels_all_rounds(cluster: Cluster, inputs: Inputs) -> None:
    sweep = HeldSweep(cluster, inputs, "training")
    cluster.run(*sweep.said.partition("run: ")[2].split())
    sweep.go_on()
    assert "is not over" not in cluster.log(), "the second round began"
    sweep.submit_after_cancel()
    sweep.assert_finished()


CASES = (the_printed_command_cancels_all_rounds,)
