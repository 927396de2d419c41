"""Throw-away database servers on loopback, from the system's packages."""

import os
import shutil
import signal
import subprocess
import tempfile
from glob import glob
from itertools import count
from pathlib import Path

from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from tests.support.waiting import free_port, wait_until


def find_program(name):
    folders = [*sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True), os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join([*folders, "/usr/sbin"]))


class DatabaseServer:
    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="tickboard-db-"))
        # Neither server runs as root.
        self._as = {"user": "nobody"} if os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(self.folder, "nobody")
        self._numbers = count()
        self._process = None
        subprocess.run(
            self.install_command(), check=True, capture_output=True, cwd=self.folder, **self._as
        )
        self.start()

    def start(self):
        with (self.folder / "server.log").open("ab") as log:
            self._process = subprocess.Popen(
                self.start_command(), stdout=log, stderr=log, cwd=self.folder, **self._as
            )
        wait_until(self._answers)

    def stop(self):
        self._process.send_signal(self.stop_signal)
        self._process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self):
        name = f"test{next(self._numbers)}"
        self._execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _execute(self, statement):
        url = self.url(self.first_database)
        engine = create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            connection.exec_driver_sql(statement)

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "server.log").read_text()
        try:
            self._execute("SELECT 1")
        except DBAPIError:
            return False
        return True


class PostgreSQL(DatabaseServer):
    program = "initdb"
    first_database = "postgres"
    stop_signal = signal.SIGINT

    def install_command(self):
        return [find_program("initdb"), "-U", "test", "-E", "UTF8", "--no-locale", "-N", "data"]

    def start_command(self):
        where = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        return [find_program("postgres"), *where, "-c", "fsync=off", "-c", "max_connections=300"]

    def url(self, database):
        return f"postgresql+psycopg://test@127.0.0.1:{self.port}/{database}"


class MariaDB(DatabaseServer):
    program = "mariadb-install-db"
    first_database = "mysql"
    stop_signal = signal.SIGTERM

    def _options(self):
        return ["--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=32M"]

    def install_command(self):
        return [
            find_program(self.program),
            *self._options(),
            "--auth-root-authentication-method=normal",
        ]

    def start_command(self):
        where = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/s"]
        tuning = ["--innodb-flush-log-at-trx-commit=2", "--max-connections=300"]
        return [find_program("mariadbd"), *self._options(), *where, *tuning]

    def url(self, database):
        return f"mysql+pymysql://root@127.0.0.1:{self.port}/{database}"


SERVERS = {"postgresql": PostgreSQL, "mariadb": MariaDB}
