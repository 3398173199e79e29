"""One Chromium for the tests of this directory, and a page for each test."""
import pytest

from harness.browser import start_chromium
from harness.buyer_page import BuyerPage


@pytest.fixture(scope="package")
def driver(tmp_path_factory):
    with start_chromium(tmp_path_factory.mktemp("chromium")) as started:
        yield started


@pytest.fixture
def page(driver, env):
    buyer_page = BuyerPage(driver, env)
    yield buyer_page
    buyer_page.close()
