"""A throwaway PostgreSQL server on loopback, in a temporary folder."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


def programs_folder():
    """Where `initdb` and `pg_ctl` are, or None. Debian keeps them off the path."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


@contextmanager
def postgres_server():
    """Gives the keywords for `psycopg.connect`. Apart from fsync, the settings are the defaults."""
    programs, password = programs_folder(), secrets.token_hex(16)
    # The server refuses to run as root.
    user = "nobody" if os.name == "posix" and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="clearwood-postgres-") as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, capture_output=True)

        Path(folder, "password").write_text(password)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, user)
        login = ["-U", "tester", "-A", "scram-sha-256", "--pwfile", "password"]
        run("initdb", *login, "-E", "UTF8", "--no-locale", "--no-sync")
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        options = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "-l", "log", "-o", options, "-w", "start")
        try:
            login = {"user": "tester", "password": password, "dbname": "postgres"}
            yield {"host": "127.0.0.1", "port": port, **login}
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")
