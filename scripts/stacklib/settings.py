"""The settings of one stack: options, secrets, ports and addresses."""
import base64
import json
import os
import secrets
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import quote

from .provider_keys import ensure_key_pair

ROOT = Path(__file__).resolve().parents[2]
HOST = "127.0.0.1"
SERVICES = ("rabbitmq", "redis", "postgres", "worker", "nginx")
PROGRAMS = ("nginx", "redis-server", "rabbitmq-server", "epmd", "postgres")
SENTINEL_NAME = "seckill"

# Offsets from the base port, one for each instance.
PORTS = {
    "nginx": (0, 20),
    "h2c": (1, 21),
    "redis": (2, 30, 31, 32, 33, 34),
    "amqp": (3, 8, 9),
    "postgres": (4,),
    "epmd": (5,),
    "erlang": (6, 10, 11),
    "demo": (7,),
    "admin": (15,),
    "erlang-proxy": (16, 17, 18),
    "epmd-proxy": (19,),
    "redis-bus": (40, 41, 42, 43, 44, 45),
    "sentinel": (50, 51, 52),
}


class StackError(Exception):
    """A failure that is reported without a traceback."""


def get_default_build_directory() -> str:
    return str(Path(os.environ.get("SECKILL_BUILD") or ROOT / "build").resolve())


def get_override_variable(program: str) -> str:
    return "SECKILL_" + program.upper().replace("-", "_")


def read_program_overrides() -> dict[str, str]:
    """The result is saved with the stack, so that a restart runs the same executables as `up`."""
    return {name: os.path.abspath(shutil.which(override) or override) for name in PROGRAMS
            if (override := os.environ.get(get_override_variable(name)))}


def is_rabbitmq4_requested() -> bool:
    return os.environ.get("SECKILL_RABBITMQ4", "") not in ("", "0")


def write_private_file(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(text)


def format_instance_name(service: str, index: int) -> str:
    return f"{service}{index + 1}" if index else service


@dataclass
class Settings:
    dir: Path
    base_port: int = 8080
    rate: int | None = None
    topology: str = "single"
    brokers: int = 1
    demo: bool = False
    only: list[str] = field(default_factory=lambda: list(SERVICES))
    build: str = field(default_factory=get_default_build_directory)
    programs: dict[str, str] = field(default_factory=read_program_overrides)
    rabbitmq4: bool = field(default_factory=is_rabbitmq4_requested)
    admin: bool = False  # whether `seckill admin` runs beside the worker

    def __post_init__(self) -> None:
        self.dir = Path(self.dir).resolve()

    @classmethod
    def load(cls, directory: Path) -> "Settings":
        try:
            saved = json.loads((directory / "stack.json").read_text())
        except FileNotFoundError:
            raise StackError(f"{directory} holds no stack: run `scripts/stack up` first") from None
        saved["dir"] = directory
        return cls(**saved)

    def save(self) -> None:
        (self.dir / "stack.json").write_text(json.dumps(asdict(self), default=str, indent=2))

    @property
    def node_count(self) -> int:
        """The number of nginx instances, which is also the number of workers."""
        return 1 if self.topology == "single" else 2

    @property
    def seckill(self) -> Path:
        return Path(self.build) / "seckill"

    @property
    def module(self) -> Path:
        return Path(self.build) / "ngx_http_seckill_module.so"

    @property
    def admin_key_file(self) -> Path:
        """It exists once the database has been migrated."""
        return self.dir / "secrets" / "admin"

    def find_program(self, name: str, *directories: str) -> Path:
        """Returns the override for `name` if set, or else searches `directories` and PATH."""
        command = self.programs.get(name, name)
        found = shutil.which(command, path=os.pathsep.join([*directories, *os.get_exec_path()]))
        if not found:
            raise StackError(f"cannot find {command}: run `scripts/deps run`, "
                             f"or set {get_override_variable(name)}")
        return Path(found).absolute()

    def get_port(self, role: str, index: int = 0) -> int:
        return self.base_port + PORTS[role][index]

    def get_address(self, role: str, index: int = 0) -> str:
        return f"{HOST}:{self.get_port(role, index)}"

    def get_addresses(self, role: str, count: int) -> str:
        return ",".join(self.get_address(role, index) for index in range(count))

    def get_secret_file(self, name: str) -> Path:
        """Returns the path of a random secret, which is generated on first use."""
        path = self.dir / "secrets" / name
        if not path.exists():
            raw = secrets.token_bytes(16 if name == "wechat-api" else 24)
            prefixed = name in ("webhook", "stripe")
            write_private_file(path,
                               f"whsec_{base64.b64encode(raw).decode()}" if prefixed else raw.hex())
        return path

    def get_secret(self, name: str) -> str:
        return self.get_secret_file(name).read_text()

    def get_key_pair_files(self, name: str) -> tuple[Path, Path]:
        """Returns the private and public files of an RSA key, which is generated on first use."""
        return ensure_key_pair(self.dir / "secrets", name)

    @property
    def redis_url(self) -> str:
        login = f"default:{self.get_secret('redis')}"
        if self.topology == "cluster":
            return f"redis+cluster://{login}@{self.get_addresses('redis', 3)}"
        if self.topology == "sentinel":
            return (f"redis+sentinel://{login}@{self.get_addresses('sentinel', 3)}/{SENTINEL_NAME}"
                    f"?sentinel_password_file={quote(str(self.get_secret_file('sentinel')))}")
        return f"redis://{login}@{self.get_address('redis')}"

    @property
    def amqp_url(self) -> str:
        addresses = self.get_addresses("amqp", self.brokers)
        return f"amqp://seckill:{self.get_secret('rabbitmq')}@{addresses}"

    @property
    def database_url(self) -> str:
        return (f"postgres://seckill:{self.get_secret('postgres')}@{self.get_address('postgres')}"
                "/seckill?sslmode=disable")

    @property
    def env(self) -> dict[str, str]:
        """The contents of DIR/env."""
        variables = {
            "SECKILL_DATABASE_URL": self.database_url,
            "SECKILL_REDIS_URL": self.redis_url,
            "SECKILL_AMQP_URL": self.amqp_url,
            "SECKILL_URL": f"http://{self.get_address('nginx')}/seckill",
            "SECKILL_H2C_URL": f"http://{self.get_address('h2c')}/seckill",
            "SECKILL_METRICS_URL": f"http://{self.get_address('nginx')}/metrics",
            "SECKILL_BUYER_SECRET": self.get_secret("buyer"),
            "SECKILL_WEBHOOK_SECRET": self.get_secret("webhook"),
            "SECKILL_STRIPE_SECRET": self.get_secret("stripe"),
            "SECKILL_ALIPAY_SIGNING_KEY_FILE": str(self.get_key_pair_files("alipay")[0]),
            "SECKILL_WECHAT_SIGNING_KEY_FILE": str(self.get_key_pair_files("wechat")[0]),
            "SECKILL_WECHAT_API_KEY": self.get_secret("wechat-api"),
            "SECKILL_SHOP_KEY": self.get_secret("shop"),
        }
        if self.admin_key_file.exists():
            variables["SECKILL_ADMIN_URL"] = f"http://{self.get_address('nginx')}/admin/api"
            variables["SECKILL_ADMIN_KEY"] = self.admin_key_file.read_text()
        if self.node_count > 1:
            variables["SECKILL_URL_2"] = f"http://{self.get_address('nginx', 1)}/seckill"
        return variables
