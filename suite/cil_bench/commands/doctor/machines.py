"""`cil-bench doctor` on this machine, or on every node of a cluster."""

import socket
from dataclasses import dataclass, field

from cil_bench.worker.code_version import code_version


@dataclass
class Checkup:
    """What `doctor` found on one machine: its version of cil-bench, each passed check's finding, and the faults."""

    code: str = field(default_factory=code_version)
    findings: dict[str, str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)

    def text(self, machine: str) -> str:
        """Returns the checkup as `doctor` prints it."""
        lines = [f"{title:<12}{finding}" for title, finding in self.findings.items()]
        lines += [f"{'FAULT':<12}{fault}" for fault in self.faults]
        return "\n  ".join([f"{machine}: {'FAILED' if self.faults else 'passed'}", *lines])


def checkups(address: str | None) -> dict[str, Checkup]:
    """Returns a checkup by machine: of this one, or of every node of the Ray cluster at `address`."""
    if address is None:
        return {socket.gethostname(): _checkup()}
    from cil_bench.schedule.executors.ray_environment import prepare_ray_environment, scratch_folder

    # Ray reads its environment when it is imported.
    prepare_ray_environment(address)
    from cil_bench.schedule.executors import ray_cluster, ray_nodes

    with scratch_folder() as scratch, ray_cluster.connected(address, scratch):
        found: dict[str, Checkup] = ray_nodes.on_each(ray_nodes.live_nodes(), _checkup)
    for checkup in found.values():
        if checkup.code != code_version():
            checkup.faults.append(f"its cil-bench is not this machine's {code_version()}. Install the same.")
    return found


def _checkup() -> Checkup:
    """Examines the machine on which it is called. The imports are here so that a cluster's driver needs no torch."""
    from cil_bench.commands.doctor.checkup import examine_machine
    from cil_bench.schedule.executors.ray_environment import restore_home

    # Ray's processes get a private home folder, and the caches that are to be tried lie in the real one.
    restore_home()
    checkup = Checkup()
    examine_machine(checkup.findings, checkup.faults)
    return checkup
