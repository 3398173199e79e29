"""Auxiliary servers for a stack's PostgreSQL: a standby, and PgBouncer."""
import os

from stacklib.postgres import Postgres
from stacklib.server import is_listening
from stacklib.settings import HOST, write_private_file

from .ports import find_free_port

PGBOUNCER_CONF = """\
[databases]
seckill = host={host} port={database_port} user=seckill password={password}

[pgbouncer]
listen_addr = {host}
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
; Each transaction gets a different session, whose state has been reset.
server_round_robin = 1
server_reset_query_always = 1
"""


class AuxiliaryServer(Postgres):
    """Runs as the same user as PostgreSQL. `url` is the stack's, with this server's port."""

    def __init__(self, settings, name):
        super().__init__(settings, name, find_free_port())
        self.address = f"{HOST}:{self.ports[0]}"
        self.url = settings.database_url.replace(settings.get_address("postgres"), self.address)
        write_private_file(self.home / "password", "")


class Standby(AuxiliaryServer):
    def configure(self):
        self.configure_as_standby(self.settings.get_port("postgres"))


class PgBouncer(AuxiliaryServer):
    def configure(self):
        write_private_file(self.home / "pgbouncer.ini", PGBOUNCER_CONF.format(
            host=HOST, port=self.ports[0], database_port=self.settings.get_port("postgres"),
            password=self.settings.get_secret("postgres")))

    def launch(self):
        with self.drop_privileges() as (home, options):
            os.chown(self.home / "pgbouncer.ini", options.get("user", -1), -1)
            self.spawn([self.settings.find_program("pgbouncer", "/usr/sbin"),
                        f"{home}/pgbouncer.ini"], **options)

    def is_ready(self):
        return is_listening(self.ports[0])
