"""Loaded by every Python process that the tests start. It refuses and logs any contact beyond loopback."""

import gc
import os
import sys

LOCAL = {None, "", "localhost", "127.0.0.1", "::1", "::ffff:127.0.0.1"}
WATCHED = {"socket.connect", "socket.sendto", "socket.getaddrinfo", "subprocess.Popen"}


def is_outside(event, arguments):
    if event == "socket.getaddrinfo":
        return arguments[0] not in LOCAL
    if event == "subprocess.Popen":
        return os.path.basename(str(arguments[0])) == "docker"  # noqa: PTH119
    address = arguments[1]
    return address[0] not in LOCAL if isinstance(address, tuple) else "docker" in str(address)


def refuse_outside(event, arguments):
    if event in WATCHED and is_outside(event, arguments):
        with open(os.environ["OUTSIDE_CONTACTS"], "a") as log:  # noqa: PTH123
            log.write(f"{sys.argv[0]}: {event} {arguments}\n")
        raise PermissionError(f"the tests allow loopback only: {event}")


if "OUTSIDE_CONTACTS" in os.environ:
    sys.addaudithook(refuse_outside)
# These processes mostly import large libraries, and a third of that time would go to looking for garbage.
gc.set_threshold(500_000, 100, 100)
