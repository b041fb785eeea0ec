"""Runs commands one after another, so that Ray is imported once, and with the product's own settings.

Each line of its input is a command's arguments as JSON. It answers with the exit status and the output.
"""

import json
import os
import sys

from typer.testing import CliRunner

from cil_bench.cli import app

if __name__ == "__main__":
    for line in sys.stdin:
        result = CliRunner().invoke(app, json.loads(line))
        os.write(
            int(sys.argv[1]), (json.dumps([result.exit_code, f"{result.output}{result.exception!r}"]) + "\n").encode()
        )
