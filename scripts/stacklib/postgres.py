"""A durable PostgreSQL with one user and one database, both named seckill."""
import contextlib
import glob
import os
import pwd
import shutil
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .server import Server, copy_environment_without, run_command
from .settings import HOST, Settings, write_private_file

CONF = """\
listen_addresses = '{host}'
port = {port}
unix_socket_directories = ''
fsync = on
synchronous_commit = on
shared_buffers = 512MB
max_wal_size = 4GB
timezone = 'UTC'
# Kept in the data directory, where a SIGKILL cannot leak it.
dynamic_shared_memory_type = mmap
# Lets a standby catch up soon after either server restarts.
wal_keep_size = 256MB
wal_retrieve_retry_interval = 200ms
"""


class Postgres(Server):
    stop_signal = signal.SIGINT

    def __init__(self, settings: Settings, name: str = "postgres", port: int | None = None) -> None:
        super().__init__(settings, name, [port or settings.get_port("postgres")])
        self.data = self.home / "data"

    def find_tool(self, name: str) -> Path:
        newest_first = sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)
        return self.settings.find_program("postgres", *newest_first).with_name(name)

    @contextlib.contextmanager
    def drop_privileges(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yields the path of `home` for an unprivileged child process, and its Popen options.

        PostgreSQL refuses to run as root, and another user may be unable to traverse the parents
        of DIR. The child therefore inherits `home` as a descriptor, and no permission changes.
        """
        options: dict[str, Any] = {"cwd": "/", "env": copy_environment_without("PG")}
        if os.geteuid() != 0:
            yield str(self.home), options
            return
        try:
            user = pwd.getpwnam("postgres")
        except KeyError:
            user = pwd.getpwnam("nobody")
        for path in (self.home, self.home / "password"):
            os.chown(path, user.pw_uid, user.pw_gid)
        descriptor = os.open(self.home, os.O_RDONLY | os.O_DIRECTORY)
        options.update(user=user.pw_uid, group=user.pw_gid, extra_groups=[], pass_fds=[descriptor])
        try:
            yield f"/proc/self/fd/{descriptor}", options
        finally:
            os.close(descriptor)

    def configure(self) -> None:
        write_private_file(self.home / "password", self.settings.get_secret("postgres"))
        if not self.data.exists():
            with self.drop_privileges() as (home, options):
                run_command([
                    self.find_tool("initdb"), "-D", f"{home}/data", "--no-sync", "--no-locale",
                    "--encoding=UTF8", "--auth=scram-sha-256", "--username=seckill",
                    f"--pwfile={home}/password"], **options)
        self.write_conf()

    def write_conf(self) -> None:
        (self.data / "postgresql.conf").write_text(CONF.format(host=HOST, port=self.ports[0]))

    def configure_as_standby(self, primary_port: int) -> None:
        """Replaces this stopped server's data with a base backup of the one at `primary_port`."""
        password = self.settings.get_secret("postgres")
        write_private_file(self.home / "password", password)
        shutil.rmtree(self.data, ignore_errors=True)
        with self.drop_privileges() as (home, options):
            options["env"]["PGPASSWORD"] = password
            run_command([self.find_tool("pg_basebackup"), "-D", f"{home}/data", "-h", HOST,
                         "-U", "seckill", "-p", primary_port, "--write-recovery-conf",
                         "--no-sync", "--no-manifest", "--checkpoint=fast"], **options)
        self.write_conf()

    def promote(self) -> None:
        with self.drop_privileges() as (home, options):
            run_command([self.find_tool("pg_ctl"), "-D", f"{home}/data", "promote"], **options)

    def launch(self) -> None:
        # PostgreSQL would treat an unreaped zombie with the recorded pid as a running server.
        (self.data / "postmaster.pid").unlink(missing_ok=True)
        with self.drop_privileges() as (home, options):
            self.spawn([self.find_tool("postgres"), "-D", f"{home}/data"], **options)

    def is_ready(self) -> bool:
        return (self.data / "postmaster.pid").read_text().split()[-1:] == ["ready"]

    def create_database(self) -> None:
        def run_sql(statement: str) -> str:
            return run_command([self.find_tool("psql"), "-XAt", "-c", statement], env={
                **copy_environment_without("PG"), "PGHOST": HOST, "PGPORT": str(self.ports[0]),
                "PGUSER": "seckill", "PGPASSWORD": self.settings.get_secret("postgres"),
                "PGDATABASE": "postgres"})

        if not run_sql("select 1 from pg_database where datname = 'seckill'"):
            run_sql("create database seckill")
