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
    def __init__(self, *, tls=False):
        """With `tls`, it has a self-signed `certificate` for the name localhost."""
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="tickboard-db-"))
        # Neither server runs as root.
        self._as = {"user": "nobody"} if os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(self.folder, "nobody")
        self._numbers = count()
        self._process = None
        self.certificate = self.make_certificate("server") if tls else None
        self.install()
        self.start()

    def install(self):
        self._run(self.install_command())

    def make_certificate(self, name):
        key = ["-newkey", "rsa:2048", "-nodes", "-keyout", f"{name}.key"]
        subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
        self._run(["openssl", "req", "-x509", *key, *subject, "-out", f"{name}.pem"])
        return self.folder / f"{name}.pem"

    def _run(self, command):
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, **self._as)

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

    def new_database(self, options="", *, name_length=0):
        name = f"test{next(self._numbers)}".ljust(name_length, "x")
        self._execute(f"CREATE DATABASE {name} {options}")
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
        if self.certificate:
            where += ["-l", "--ssl_cert_file=../server.pem", "--ssl_key_file=../server.key"]
        return [find_program("postgres"), *where, "-c", "fsync=off", "-c", "max_connections=300"]

    def url(self, database):
        return f"postgresql+psycopg://test@127.0.0.1:{self.port}/{database}"


class MariaDB(DatabaseServer):
    program = "mariadb-install-db"
    first_database = "mysql"
    stop_signal = signal.SIGTERM

    def _options(self):
        # A server that starts deletes the temporary tables that it finds, those of others too.
        folders = [f"--datadir={self.folder}/data", f"--tmpdir={self.folder}"]
        return ["--no-defaults", *folders, "--innodb-log-file-size=32M"]

    def install_command(self):
        return [
            find_program(self.program),
            *self._options(),
            "--auth-root-authentication-method=normal",
        ]

    def start_command(self):
        where = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/s"]
        if self.certificate:
            where += [f"--ssl-cert={self.certificate}", f"--ssl-key={self.folder}/server.key"]
        else:
            where += ["--skip-ssl"]
        tuning = ["--innodb-flush-log-at-trx-commit=2", "--max-connections=300"]
        return [find_program("mariadbd"), *self._options(), *where, *tuning]

    def url(self, database):
        return f"mysql+pymysql://root@127.0.0.1:{self.port}/{database}"


class PgBouncer(DatabaseServer):
    """In transaction mode, with so few server connections that its clients must share them."""

    program = "pgbouncer"
    first_database = "postgres"
    stop_signal = signal.SIGKILL
    url = PostgreSQL.url

    def __init__(self, postgresql):
        self._behind = postgresql
        super().__init__()
        self._numbers = postgresql._numbers

    def install(self):
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._behind.port} user=test\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
            "default_pool_size = 2\nserver_round_robin = 1\n"
        )

    def start_command(self):
        return [find_program(self.program), "pgbouncer.ini"]


SERVERS = {"postgresql": PostgreSQL, "mariadb": MariaDB}
