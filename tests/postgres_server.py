"""Throwaway Postgres and PgBouncer servers on the loopback interface, for tests and benchmarks."""

import asyncio
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

# Neither server will run as root.
AS_USER = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
# A killed server loses nothing with these; only a crash of the machine would.
QUICK = {"fsync": "off", "full_page_writes": "off"}


def program(name):
    """The path of a server's program: in DORMIO_TEST_POSTGRES_BIN, on the PATH, or where Debian puts it."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [os.environ.get("DORMIO_TEST_POSTGRES_BIN"), os.environ.get("PATH"), *debian, "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join(str(folder) for folder in folders if folder))
    return found and Path(found).resolve()


def has_pgvector():
    prefix = program("initdb").parent.parent
    shares = (prefix / "share", Path("/usr/share/postgresql") / prefix.name)
    return any(next(share.glob("**/extension/vector.control"), None) for share in shares)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait(coroutine):
    """Run it to the end, whether or not this thread has an event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


async def ask(url, sql, *arguments):
    import asyncpg

    connection = await asyncpg.connect(url, statement_cache_size=0)
    try:
        return await connection.fetch(sql, *arguments)
    finally:
        await connection.close()


def with_database(url, name):
    return urlsplit(url)._replace(path=f"/{name}").geturl()


class Server:
    """A child process in a folder of its own, which is removed with it."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="dormio-test-"))
        self.port = free_port()
        self.process = None
        if AS_USER:
            shutil.chown(self.folder, "nobody")

    def start(self):
        import asyncpg

        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, cwd=self.folder, **AS_USER)
        deadline = time.monotonic() + 120
        while True:
            try:
                return wait(ask(self.url, "SELECT 1"))
            except (OSError, asyncpg.PostgresError):
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError((self.folder / "log").read_text()[-2000:]) from None
                time.sleep(0.05)

    def stop(self):
        """As abruptly as a crash: Postgres takes SIGQUIT to mean no checkpoint, and recovers when it next starts."""
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)


class Postgres(Server):
    stop_signal = signal.SIGQUIT

    def __init__(self, **settings):
        super().__init__()
        self.password = secrets.token_hex(8)
        self.url = f"postgresql://dormio:{self.password}@127.0.0.1:{self.port}/postgres"
        (self.folder / "password").write_text(self.password)
        initdb = program("initdb")
        options = "-D data -U dormio --pwfile password -A password -E UTF8 --no-locale --no-sync"
        subprocess.run([initdb, *options.split()], check=True, stdout=subprocess.DEVNULL, cwd=self.folder, **AS_USER)
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": "", **settings}
        self.command = [initdb.with_name("postgres"), "-D", "data", *(f"--{k}={v}" for k, v in settings.items())]


class PgBouncer(Server):
    """In transaction mode, with so few server connections that clients must take turns on them."""

    stop_signal = signal.SIGKILL

    def __init__(self, url):
        super().__init__()
        behind = urlsplit(url)
        self.url = behind._replace(netloc=f"{behind.username}:{behind.password}@127.0.0.1:{self.port}").geturl()
        (self.folder / "users").write_text(f'"{behind.username}" "{behind.password}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={behind.hostname} port={behind.port or 5432}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = plain\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 3\n"
            "server_round_robin = 1\n"
        )
        self.command = [program("pgbouncer"), "pgbouncer.ini"]
