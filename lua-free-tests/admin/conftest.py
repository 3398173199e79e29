import pytest

from harness.admin import AdminClient


@pytest.fixture
def admin(env):
    return AdminClient(env)
