"""The programs start the ranks, and take the cores and the memory, that Slurm has given them."""

import re

from cluster import Cluster
from inputs import TRAIN_SBATCH, Inputs, assert_same_files
from training import assert_finished, submit


def a_rank_for_each_gpu(cluster: Cluster, inputs: Inputs) -> None:
    """Each node of this case's cluster has four GPUs."""
    rank = cluster.folder / "rank"
    rank.write_text('#!/bin/sh\necho "$SLURMD_NODENAME:${SLURM_GPUS_ON_NODE:-0}"\n')
    rank.chmod(0o755)
    cluster.environment["PASSL_TRAIN"] = str(rank)
    for options, ranks in {
        "--nodes=2": ["n1:4"] * 4 + ["n2:4"] * 4,
        "--nodes=2 --gpus-per-node=1": ["n1:1", "n2:1"],
        "--nodes=2 --gpus-per-node=0": ["n1:0", "n2:0"],
        "--nodes=2 --ntasks-per-node=3": ["n1:4"] * 3 + ["n2:4"] * 3,
        "--nodelist=n1 --gpus=2 --ntasks=2": ["n1:2"] * 2,
        "--nodelist=n1 --oversubscribe --gpus=2 --cpus-per-gpu=12": ["n1:2"] * 2,
        "--nodelist=n1 --oversubscribe --gres=gpu:3 --cpus-per-gpu=2": ["n1:3"] * 3,
        "--nodelist=n1 --ntasks=2 --gpus-per-task=1 --export=ALL,SLURM_MPI_TYPE=pmi2": ["n1:2"],
    }.items():
        job = cluster.submit(*options.split(), TRAIN_SBATCH)
        cluster.drain()
        seen = (cluster.folder / f"slurm-{job}.out").read_text()
        assert sorted(seen.split()) == ranks, f"{options} gave {seen}"


def one_node_needs_no_pmix(cluster: Cluster, inputs: Inputs) -> None:
    options = ("--nodes=1", "--ntasks=2", "--cpus-per-task=2", "--export=ALL,SLURM_MPI_TYPE=pmi2")
    assert_finished(cluster, submit(cluster, inputs, *options), inputs.calm(2))


def a_plugin_that_mpi_lacks_is_named(cluster: Cluster, inputs: Inputs) -> None:
    for plugin in ("none", "pmi2"):
        ended = cluster.attempt("srun", f"--mpi={plugin}", "-n2", "passl_train", *inputs.training)
        assert ended.returncode == 2 and "Add --mpi=pmix" in ended.stderr, ended


def an_interactive_shell_is_one_process(cluster: Cluster, inputs: Inputs) -> None:
    """But an srun in that shell starts ranks, although they inherit its variables."""
    train = f"passl_train {' '.join(inputs.training)}"
    shell = cluster.folder / "shell"
    shell.write_text(
        '[ "$SLURM_PROCID" = 0 ] || exit 0\n'
        f"{train} --output nproc --nproc 2 &&\n"
        f"srun --overlap --mpi=pmix -N2 -n2 sh -c '{train} --output nested; exit'\n"
    )
    with_terminal = ("script", "--quiet", "--return", "slurm-shell.out", "--command")
    cluster.run(*with_terminal, f"srun -N2 -n2 --pty sh {shell}")
    for run in ("nproc", "nested"):
        assert_same_files(cluster.folder / run, inputs.calm(2), "backbone.safetensors")


def unenforced_limits_are_obeyed(cluster: Cluster, inputs: Inputs) -> None:
    plan = f"env -u OMP_NUM_THREADS passl_train {' '.join(inputs.training)} --dry-run"
    for memory, command in (("--mem=500", plan), ("--mem-per-cpu=500", f"srun {plan}")):
        job = cluster.submit("--cpus-per-task=1", memory, f"--wrap={command}")
        cluster.drain()
        said = (cluster.folder / f"slurm-{job}.out").read_text()
        assert re.search(r"\b1 thread\b", said) and "memory_limit_gb = 0.524 " in said, said


def tasks_share_the_images_to_embed(cluster: Cluster, inputs: Inputs) -> None:
    embed = ("passl_embed", "--checkpoint", inputs.calm(1), "--data", inputs.folder / "val")
    cluster.run(*embed, "--output", "alone/f.npy")
    cluster.run("srun", "--mpi=pmix", "-N2", "-n2", *embed, "--output", "shared/f.npy")
    assert_same_files(cluster.folder / "shared", cluster.folder / "alone", "f.npy", "f.txt")


CASES = (
    a_rank_for_each_gpu,
    one_node_needs_no_pmix,
    a_plugin_that_mpi_lacks_is_named,
    an_interactive_shell_is_one_process,
    unenforced_limits_are_obeyed,
    tasks_share_the_images_to_embed,
)
