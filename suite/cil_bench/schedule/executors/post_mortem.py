"""Opens Python's debugger where a trial has failed, for `--pdb`."""

import sys
from bdb import BdbQuit

from cil_bench.base.tracebacks import own_entries


class PostMortem:
    """Lets the user look into the frames of an error.

    Attributes:
        has_quit: Whether the user has left the debugger with `q`, which ends the run. With `c` it goes on.
    """

    def __init__(self) -> None:
        self.has_quit = False

    def __call__(self, error: Exception, own_modules: set[str]) -> None:
        """Starts in the last frame that is in one of the user's `own_modules`, or else in the last of all."""
        # This one is raised when the user quits at a `breakpoint()` of their own.
        self.has_quit |= isinstance(error, BdbQuit)
        if self.has_quit:
            return
        # Importing it sets up the terminal's line editing.
        from pdb import Pdb

        if own := own_entries(error, own_modules):
            own[-1].tb_next = None
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        print("This is Python's debugger. `c` goes on with the run, and `q` ends it.", file=sys.stderr)
        debugger = Pdb(nosigint=True)
        debugger.reset()
        debugger.interaction(None, error.__traceback__)
        self.has_quit = debugger.quitting
