"""A real PostgreSQL, PgBouncer and Temporal, each on a free loopback port."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from support.daemon import eventually

PASSWORD = "correct-horse-7"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def program(name, package):
    debian = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, debian)]))
    assert found, f"`{name}` is not on PATH. Install {package}."
    return found


class Server:
    """As a context manager it starts with no data. `crash` and `start` keep what it has stored."""

    crash_signal = signal.SIGKILL
    user = None

    def __enter__(self):
        self.port, self.process = free_port(), None
        # Not under pytest's folder, which only its owner may enter.
        self.folder = Path(tempfile.mkdtemp(prefix="hookstead-server-"))
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def start(self):
        log = self.folder / "log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                self.command(), cwd=self.folder, user=self.user, stdout=output, stderr=output
            )

        def is_up():
            assert self.process.poll() is None, log.read_text()
            return self.answers()

        eventually(is_up, 60)

    def crash(self):
        if self.process:
            self.process.send_signal(self.crash_signal)
            self.process.wait()


class PostgreSQL(Server):
    crash_signal = signal.SIGQUIT  # No checkpoint: the next start recovers from the log.
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.

    def prepare(self):
        self._numbers = itertools.count()
        (self.folder / "password").write_text(PASSWORD)
        for path in (self.folder, self.folder / "password") if self.user else ():
            shutil.chown(path, self.user)
        options = "-D data -U hookstead --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N"
        initdb = [program("initdb", "postgresql"), *options.split()]
        subprocess.run(initdb, cwd=self.folder, user=self.user, check=True, stdout=subprocess.PIPE)

    def command(self):
        where = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        return [program("postgres", "postgresql"), "-D", "data", *where]

    def answers(self):
        try:
            return query(self.url("postgres"), "SELECT 1")
        except psycopg.OperationalError:
            return False

    def url(self, database):
        return f"postgresql://hookstead:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"journal{next(self._numbers)}"
        query(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)


def query(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


class PgBouncer(Server):
    """In front of all of a server's databases. A change to `settings` counts at the next start."""

    user = PostgreSQL.user

    def __init__(self, postgresql, **settings):
        self._postgresql, self.settings = postgresql, settings

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)

    def command(self):
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": "users",
            **self.settings,
        }
        lines = [
            "[databases]",
            f"* = host=127.0.0.1 port={self._postgresql.port}",
            "[pgbouncer]",
            *(f"{key} = {value}" for key, value in settings.items()),
        ]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines))
        (self.folder / "users").write_text(f'"hookstead" "{PASSWORD}"')
        return [program("pgbouncer", "pgbouncer"), "pgbouncer.ini"]

    def answers(self):
        return listens(self.port)

    def new_database(self):
        return self._postgresql.new_database().replace(
            f":{self._postgresql.port}/", f":{self.port}/"
        )


class Temporal(Server):
    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def _cli(self, arguments):
        temporal = program("temporal", "temporalio-cli from conda-forge")
        return [temporal, *arguments.split(), "--disable-config-file", "--disable-config-env"]

    def command(self):
        where = f"--ip 127.0.0.1 --port {self.port} --db-filename temporal.db"
        return self._cli(f"server start-dev --headless {where}")

    def answers(self):
        if not listens(self.port):
            return False
        count = self._cli(f"workflow count --address {self.address}")
        return subprocess.run(count, capture_output=True).returncode == 0
