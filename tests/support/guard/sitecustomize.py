"""Loaded by every Python process that the tests start. It refuses and logs any contact beyond loopback."""

import os
import sys

LOCAL = {None, "", "localhost", "127.0.0.1", "::1", "::ffff:127.0.0.1"}


def is_outside(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        address = arguments[1]
        return address[0] not in LOCAL if isinstance(address, tuple) else "docker" in str(address)
    if event == "socket.getaddrinfo":
        return arguments[0] not in LOCAL
    return event == "subprocess.Popen" and os.path.basename(str(arguments[0])) == "docker"  # noqa: PTH119


def refuse_outside(event, arguments):
    if is_outside(event, arguments):
        with open(os.environ["OUTSIDE_CONTACTS"], "a") as log:  # noqa: PTH123
            log.write(f"{sys.argv[0]}: {event} {arguments}\n")
        raise PermissionError(f"the tests allow loopback only: {event}")


if "OUTSIDE_CONTACTS" in os.environ:
    sys.addaudithook(refuse_outside)
