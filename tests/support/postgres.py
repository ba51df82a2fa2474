"""A throwaway PostgreSQL cluster on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support import free_port, require


class Cluster:
    def __init__(self, synced=True):
        """Find PostgreSQL and choose a port.

        Without `synced`, the data survives a crash of the cluster, but not one of the machine.
        """
        # Debian keeps the server's programs off the path.
        debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
        found = shutil.which("initdb", path=os.pathsep.join([*debian, os.environ["PATH"]]))
        self._programs = Path(require(found, "PostgreSQL")).resolve().parent
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        self._synced = synced
        self._numbers = itertools.count()
        self.port = free_port()

    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="threadkeep-postgres-")
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-U", "threadkeep", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c max_connections=300 -c fsync={self._synced}"
        self._run("pg_ctl", "start", "-w", "-o", options, "-l", f"{self._folder}/log")

    def stop(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def create_database(self, like="template1"):
        """Create an empty database, or a copy of the one at the URL `like`, and return its URL."""
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {like.rpartition('/')[2]}")
        return self.url(name)

    def url(self, name):
        return f"postgresql://threadkeep@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", f"{self._folder}/data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
