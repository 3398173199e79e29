"""A stack that runs a release, and whose programs are upgraded one at a time."""
import contextlib
import os
from pathlib import Path

from harness import Environment
from harness.environment import UNLIMITED_RATE
from harness.ports import get_base_port
from stacklib.server import run_command
from stacklib.settings import get_default_build_directory
from stacklib.stack import Stack

PROGRAM_FILE = "seckill"
MODULE_FILE = "ngx_http_seckill_module.so"


class Deployment:
    def __init__(self, env, worker_count):
        self.env = env
        self.workers = [*env.stack.workers, *(env.start_worker() for _ in range(worker_count - 1))]
        self.programs = {"nginx": env.stack["nginx"],
                         **{f"worker{n}": worker for n, worker in enumerate(self.workers, 1)}}

    def upgrade_program(self, name):
        """As a package does: replaces the installed file, migrates, and restarts the program."""
        file_name = MODULE_FILE if name == "nginx" else PROGRAM_FILE
        install_file(file_name, Path(get_default_build_directory()), Path(self.env.settings.build))
        if name != "nginx":
            self.env.run_cli("migrate")
        self.programs[name].stop()
        self.programs[name].start()


def install_file(name, build_directory, install_directory):
    """A running process keeps the file that it was started with."""
    (install_directory / name).unlink(missing_ok=True)
    (install_directory / name).symlink_to(build_directory / name)


@contextlib.contextmanager
def start_deployment(release_directory, directory, worker_count):
    """Starts the release with its own scripts/stack, so that its configuration files stay in use.

    On exit, the Environment audits every sale and checks every log.
    """
    install_directory, stack_directory = directory / "installed", directory / "stack"
    install_directory.mkdir()
    for name in (PROGRAM_FILE, MODULE_FILE):
        install_file(name, release_directory / "build", install_directory)
    run_command([release_directory / "scripts/stack", "up", stack_directory,
                 "--port", get_base_port(), "--rate", UNLIMITED_RATE],
                env={**os.environ, "SECKILL_BUILD": str(install_directory)})
    stack = Stack.load(stack_directory)
    try:
        with Environment(stack, directory) as env:
            yield Deployment(env, worker_count)
    finally:
        stack.down()
