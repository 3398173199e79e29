"""Certificates, and TLS listeners for a stack's own Redis and RabbitMQ."""
from stacklib.server import run_command
from stacklib.settings import HOST

from .ports import find_free_port


def create_certificate(directory, name, alternative_name):
    """Creates a self-signed certificate. Returns its path and that of its key."""
    certificate, key = directory / f"{name}.crt", directory / f"{name}.key"
    run_command(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                 "-nodes", "-days", "2", "-subj", f"/CN={name}", "-addext",
                 f"subjectAltName={alternative_name}", "-out", certificate, "-keyout", key])
    return certificate, key


class TlsListeners:
    """Redis's certificate names only `localhost`, and the broker's only 127.0.0.1."""

    def __init__(self, stack, directory):
        self.stack = stack
        self.ports = {"redis": find_free_port(), "amqp": find_free_port()}
        self.files = {"redis": create_certificate(directory, "redis", "DNS:localhost"),
                      "amqp": create_certificate(directory, "amqp", f"IP:{HOST}")}
        certificate, key = self.files["redis"]
        stack.find_server("redis").call("CONFIG SET tls-cert-file", certificate, "tls-key-file",
                                        key, "tls-auth-clients no tls-port", self.ports["redis"])
        certificate, key = self.files["amqp"]
        self.listener = f'{{"{HOST}", {self.ports["amqp"]}}}'
        stack.run_rabbitmqctl("eval", f"""
            {{ok, _}} = application:ensure_all_started(ssl),
            ok = rabbit_networking:start_ssl_listener(
                {self.listener}, [{{certfile, "{certificate}"}}, {{keyfile, "{key}"}}], 1, 1).""")

    def format_url(self, service, host=None, trusted_service=None):
        """A valid URL, unless `host` or `trusted_service` (whose certificate to trust) is set."""
        settings = self.stack.settings
        plain_url = {"redis": settings.redis_url, "amqp": settings.amqp_url}[service]
        host = host or {"redis": "localhost", "amqp": HOST}[service]
        return (plain_url.replace("://", "s://")
                .replace(settings.get_address(service), f"{host}:{self.ports[service]}")
                + f"?ca_file={self.files[trusted_service or service][0]}")

    def close(self):
        self.stack.find_server("redis").call("CONFIG SET tls-port 0")
        self.stack.run_rabbitmqctl("eval", f"rabbit_networking:stop_tcp_listener({self.listener}).")
