"""Headless Chromium, and a page driven through Selenium."""
import contextlib
import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from .timing import wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--disable-dev-shm-usage", "--accept-lang=en-US", "--window-size=1280,900",
         # The one port in the range of ports.py that Chromium otherwise refuses as unsafe.
         "--explicitly-allowed-ports=10080"]


def find_program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH: run `scripts/deps test`"
    return path


def start_chromium(profile_directory):
    options = webdriver.ChromeOptions()
    options.binary_location = find_program("chromium")
    # Chromium's sandbox refuses to start as root.
    root_flags = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in [*FLAGS, *root_flags, f"--user-data-dir={profile_directory}"]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(service=Service(find_program("chromedriver")), options=options)


class Page:
    def __init__(self, driver, origin):
        self.driver = driver
        self.origin = origin

    def open(self, path):
        self.driver.get(self.origin + path)
        # chromedriver raises for a failed connection, but not for Chromium's other error pages.
        error = self.run_script(
            "return location.protocol === 'chrome-error:' && document.body.innerText")
        assert error is False, f"{self.origin + path} did not load:\n{error}"

    def sign_in(self, jwt):
        self.driver.execute_cdp_cmd("Network.setCookie",
                                    {"name": "seckill_buyer", "value": jwt, "url": self.origin})

    def sign_out(self):
        self.driver.delete_cookie("seckill_buyer")

    def find_element(self, selector):
        """Waits for the element to be visible."""
        def find_visible():
            element = self.driver.find_element(By.CSS_SELECTOR, selector)
            return element.is_displayed() and element
        return self.wait_until(find_visible, f"{selector} to be visible")

    def is_visible(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector).is_displayed()

    @contextlib.contextmanager
    def emulate_phone(self):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": 320, "height": 640, "deviceScaleFactor": 1, "mobile": False})
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def get_text(self, selector):
        return self.find_element(selector).text

    def click(self, selector):
        self.find_element(selector).click()

    def press_keys(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def run_script(self, body, *arguments):
        """Runs the body of an async function in the page."""
        return self.driver.execute_script(f"return (async () => {{ {body} }})()", *arguments)

    @property
    def focused_id(self):
        return self.driver.switch_to.active_element.get_attribute("id")

    def wait_for_phase(self, phase):
        self.find_element(f"#sale[data-phase={phase}]")

    def wait_for_text(self, selector, text):
        self.wait_until(lambda: self.get_text(selector) == text, f"{selector} to read {text!r}")

    def wait_until(self, condition, description):
        def evaluate_condition():
            with contextlib.suppress(NoSuchElementException, StaleElementReferenceException):
                return condition()
        try:
            return wait_until(evaluate_condition)
        except AssertionError:
            page_text = self.run_script("return document.body.innerText")
            raise AssertionError(f"timed out waiting for {description}:\n{page_text}") from None

    def close(self):
        """Clears the origin's storage. Fails on a script error or a CSP violation."""
        self.driver.get("about:blank")
        self.driver.execute_cdp_cmd("Storage.clearDataForOrigin",
                                    {"origin": self.origin, "storageTypes": "all"})
        assert [entry for entry in self.driver.get_log("browser")
                if entry["source"] != "network"] == []
