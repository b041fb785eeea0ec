"""The process that makes dry runs, and the driver's side of it. Requests and answers are lines of JSON."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

from cil_bench.commands.estimate.timings import Answer, Request
from cil_bench.spec.catalogue import Catalogue


class Timer:
    """Starts the process when it is first needed, and again if it has died."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.communicate()

    def __call__(self, request: Request) -> Answer:
        pipe = subprocess.PIPE
        command = [sys.executable, "-P", "-m", __name__]
        process = self._process = self._process or subprocess.Popen(command, stdin=pipe, stdout=pipe)
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(request.model_dump_json().encode() + b"\n")
            process.stdin.flush()
        if line := process.stdout.readline():
            return Answer.model_validate_json(line)
        self.__exit__()
        return Answer(error="its process crashed or was killed, as the system does when memory runs out")


def answer(request: Request) -> Answer:
    from cil_bench.commands.estimate.dry_run import dry_run
    from cil_bench.worker.trial_run import cause_of

    try:
        catalogue = Catalogue.installed()
        for plugin in request.plugins:
            catalogue.add_file(Path(plugin))
        return Answer(timing=dry_run(request, catalogue))
    except Exception as error:
        return Answer(error=cause_of(error))


def _serve() -> None:
    # What a part prints must not get among the answers.
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    import torch

    # The first optimiser of a process imports for seconds, which no method should be charged.
    torch.optim.SGD([torch.zeros(1, requires_grad=True)]).step()
    for line in sys.stdin.buffer:
        answers.write(answer(Request.model_validate_json(line)).model_dump_json().encode() + b"\n")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):
        _serve()
