"""A real PostgreSQL on a Unix socket in a folder of its own, which a test may kill, pause and restore."""

import atexit
import functools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.gateway_agent import children_of, eventually

# It refuses to run as root.
AS_ITS_USER = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}


def program(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return found[-1] if found else pytest.skip("PostgreSQL is missing")


def new_folder():
    folder = Path(tempfile.mkdtemp(prefix="policyc-postgres-"))
    if AS_ITS_USER:
        shutil.chown(folder, AS_ITS_USER["user"])
    return folder


@functools.cache
def empty_data():
    folder = new_folder()
    atexit.register(shutil.rmtree, folder)
    command = [program("initdb"), "--no-sync", "--auth=trust", "--username=gate", "--no-locale", "--encoding=UTF8", "data"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, **AS_ITS_USER)
    return folder / "data"


class Postgres:
    def __init__(self, folder):
        self.folder = folder
        self.address = f"host={folder} user=gate dbname=postgres"
        subprocess.run(["cp", "-a", empty_data(), folder], check=True)
        self.start()

    def start(self, *settings):
        """The first sync of the whole folder, after a kill, would take seconds."""
        command = [program("postgres"), "-D", "data", "-k", self.folder, "-c", "listen_addresses=", "-c", "recovery_init_sync_method=syncfs", *settings]

        def is_up():
            # After a kill, the old server's memory may still be in use for a moment.
            if not self.process or self.process.poll() is not None:
                with open(self.folder / "log", "a") as log:
                    self.process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **AS_ITS_USER)
            return subprocess.run([program("pg_isready"), "-q", "-d", self.address]).returncode == 0

        self.process = None
        eventually(is_up)

    def signal_all(self, number):
        """While the first process is stopped it reaps no child, so each id stays that child's."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOWAIT)
        for child in children_of(self.process):
            with suppress(ProcessLookupError):
                os.kill(child, number)
        self.process.send_signal(number)

    def kill(self):
        self.signal_all(signal.SIGKILL)
        self.process.wait()

    @contextmanager
    def paused(self):
        self.signal_all(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal_all(signal.SIGCONT)

    def stop(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(60)

    def sql(self, text):
        """The last statement's rows, as lines."""
        command = [program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", "-d", self.address]
        done = subprocess.run(command, input=f"set search_path = policygate;\n{text}", capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    def dump(self):
        return subprocess.check_output([program("pg_dump"), "--schema=policygate", "--no-owner", "-d", self.address], text=True)

    def restore(self, dump):
        self.sql("drop schema if exists policygate cascade;\n" + dump)


@contextmanager
def running_postgres():
    folder = new_folder()
    try:
        database = Postgres(folder)
        try:
            yield database
        finally:
            if database.process.poll() is not None:
                database.start()  # only a server that ends by itself removes its shared memory
            database.stop()
    finally:
        shutil.rmtree(folder)
