"""Holds a job at a chosen moment, so that an event meets it there on a machine of any speed."""

import fcntl
import os
from pathlib import Path

from cluster import until


def waiter_on(file: Path) -> int | None:
    """Returns a process that is waiting for the lock on a file."""
    inode = f":{file.stat().st_ino}"
    for line in Path("/proc/locks").read_text().splitlines():
        fields = line.split()  # as in "1: -> FLOCK ADVISORY WRITE 4711 fe:00:1234 0 EOF"
        if fields[1] == "->" and fields[6].endswith(inode):
            return int(fields[5])
    return None


def variables_of(process: int) -> dict[str, str]:
    entries = Path(f"/proc/{process}/environ").read_bytes().split(b"\0")
    return dict(os.fsdecode(entry).partition("=")[::2] for entry in entries)


class Gate:
    """The programs write FILE as FILE.partial, and wait while another has that locked."""

    def __init__(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        self.partial = file.with_name(file.name + ".partial")
        self.lock = self.partial.open("w")
        fcntl.flock(self.lock, fcntl.LOCK_EX)

    def waiter(self) -> int:
        """Waits until a process is about to write the file, and returns its id."""
        return until(f"a writer of {self.partial}", lambda: waiter_on(self.partial))

    def open(self) -> None:
        self.lock.close()
