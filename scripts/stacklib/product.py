"""The worker and the demo shop, and the environment for a sanitized build."""
import functools
import os
import re
import sys
from pathlib import Path

from .server import Server, run_command
from .settings import ROOT, Settings


def build_missing_outputs(settings: Settings) -> None:
    outputs = {"worker": ("worker", settings.seckill), "nginx": ("module", settings.module)}
    targets = [target for service, (target, path) in outputs.items()
               if service in settings.only and not path.exists()]
    if targets:
        print(f"Building in {settings.build}", file=sys.stderr)
        run_command([
            "make", "-C", ROOT, f"-j{os.cpu_count()}", f"BUILD={settings.build}", *targets])


@functools.cache
def find_asan_runtime(binary: Path) -> str | None:
    """Returns the ASan library that `binary` needs, or None unless built with SANITIZE=1."""
    match = re.search(r"libasan\S* => (\S+)", run_command(["ldd", binary]))
    return match[1] if match else None


def build_product_environment(settings: Settings) -> dict[str, str]:
    return {"UBSAN_OPTIONS": "print_stacktrace=1", **os.environ, **settings.env}


class Worker(Server):
    def __init__(self, settings: Settings, name: str, env: dict[str, str] | None = None) -> None:
        super().__init__(settings, name)
        self.env = env or {}

    def launch(self) -> None:
        self.spawn([self.settings.seckill, "worker"],
                   {**build_product_environment(self.settings), **self.env})


class AdminServer(Server):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, "admin", [settings.get_port("admin")])

    def launch(self) -> None:
        self.spawn([self.settings.seckill, "admin", "--listen", self.settings.get_address("admin")],
                   build_product_environment(self.settings))


class DemoShop(Server):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, "demo", [settings.get_port("demo")])

    def launch(self) -> None:
        self.spawn([sys.executable, ROOT / "demo/shop.py", "--port", self.ports[0],
                    "--program", self.settings.seckill],
                   build_product_environment(self.settings))
