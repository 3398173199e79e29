"""npm's oidc-provider on loopback, and a client that logs in through it. Needs `make oidc`."""
import base64
import json
import socket
import subprocess
import urllib.error
import urllib.request
from urllib.parse import parse_qs, urlencode, urlsplit

from stacklib.settings import HOST, ROOT

from .ports import find_free_port
from .timing import wait_until


class OidcProvider:
    client_id = "shop"
    client_secret = "shop-secret"

    def __init__(self, redirect_uri=None):
        self.port = find_free_port()
        self.issuer = f"http://{HOST}:{self.port}"
        self.redirect_uri = redirect_uri or f"{self.issuer}/callback"
        self.process = subprocess.Popen(["node", "provider.mjs", str(self.port), self.redirect_uri],
                                        cwd=ROOT / "lua-free-tests/oidc")

    def __enter__(self):
        wait_until(lambda: self.process.poll() is not None or self.is_listening(), timeout_s=60)
        assert self.process.poll() is None, "the provider exited; has `make oidc` run?"
        self.metadata = self.fetch_json(f"{self.issuer}/.well-known/openid-configuration")
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.process.kill()
        self.process.wait()

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    @staticmethod
    def build_opener(*handlers):
        return urllib.request.build_opener(urllib.request.ProxyHandler({}), *handlers)

    def fetch_json(self, request):
        with self.build_opener().open(request, timeout=30) as response:
            return json.load(response)

    def rotate_key(self):
        self.build_opener().open(f"{self.issuer}/rotate", data=b"", timeout=30).close()

    def log_in(self, buyer):
        """Runs the authorization code flow, and returns the ID token."""
        query = urlencode({"client_id": self.client_id, "response_type": "code", "scope": "openid",
                           "redirect_uri": self.redirect_uri, "login_hint": buyer})
        browser = self.build_opener(urllib.request.HTTPCookieProcessor())
        try:
            response = browser.open(f"{self.metadata['authorization_endpoint']}?{query}",
                                    timeout=30)
        except urllib.error.HTTPError as error:  # Nothing needs to serve the redirect URI.
            response = error
        with response:
            [code] = parse_qs(urlsplit(response.url).query)["code"]
        credentials = base64.b64encode(f"{self.client_id}:{self.client_secret}".encode()).decode()
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": self.redirect_uri}
        return self.fetch_json(urllib.request.Request(
            self.metadata["token_endpoint"], urlencode(form).encode(),
            {"Authorization": f"Basic {credentials}"}))["id_token"]
