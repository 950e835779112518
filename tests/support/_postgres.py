"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.processes import free_port

USER, PASSWORD = "loader", "postgres-test-password"


def programs():
    """The folder of PostgreSQL's server programs, which Debian keeps off PATH."""
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].resolve().parent if found else None


@contextmanager
def running(folder):
    """Gives the port of a new server. PostgreSQL refuses to run as root."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="postgres-") as home:
        Path(home, "password").write_text(PASSWORD)
        if user:
            shutil.chown(home, user)

        def run(program, *arguments):
            command = [folder / program, "-D", f"{home}/data", *arguments]
            subprocess.run(command, user=user, cwd=home, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        run(
            "initdb",
            "-U",
            USER,
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        )
        # A zone far from UTC shows any value that depends on the server's.
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off -c timezone=Pacific/Auckland"
        run("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            yield port
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")
