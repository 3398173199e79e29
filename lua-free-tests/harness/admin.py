"""A client of the admin API, which checks every response against docs/admin-openapi.yaml."""
from urllib.parse import urlencode

from .client import Request
from .openapi import Spec

SPEC = Spec("docs/admin-openapi.yaml")


class AdminClient:
    def __init__(self, env, key=None):
        self.http = env.http
        self.key = key or env.variables["SECKILL_ADMIN_KEY"]

    def send(self, method, path, body=None, **query):
        target = f"{SPEC.base_path}/{path}" + (f"?{urlencode(query)}" if query else "")
        request = Request(method, target, {"Authorization": f"Bearer {self.key}"}, body)
        response = self.http.send(request)
        SPEC.validate_response(request, response)
        return response

    def get(self, path, **query):
        return self.send("GET", path, **query)

    def post(self, path, body=None):
        return self.send("POST", path, body)

    def list_all(self, path, **query):
        """The rows of every page of a list."""
        page = self.get(path, **query).expect(200)
        rows = page["data"]
        while page["next_cursor"]:
            page = self.get(path, **query, cursor=page["next_cursor"]).expect(200)
            rows += page["data"]
        return rows
