"""The console, through a real Chromium and through a bare WebSocket."""

import hashlib
import hmac
import json
import socket
from urllib.parse import urlsplit

import websocket
from selenium import webdriver
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def open_console(lab):
    """The link. The port is its own, since tests run side by side and a restart needs it back."""
    return lab.cli("console", "--link", "--port", free_port()).strip()


def token_in(link):
    return link.partition("#token=")[2]


def address_of(link):
    """Browsers know that the link's name means loopback, but the system's resolver may not."""
    return f"127.0.0.1:{urlsplit(link).port}"


class Browser:
    def __init__(self, width=1440, height=900):
        options = webdriver.ChromeOptions()
        options.binary_location = "/usr/bin/chromium"
        # CI runs as root, where Chromium has no sandbox. No name resolves, as in a lab with no internet.
        for option in ("headless", "no-sandbox", "disable-dev-shm-usage", "disable-gpu", "no-proxy-server"):
            options.add_argument(f"--{option}")
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver"))
        self.resize(width, height)

    def resize(self, width, height, scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def open(self, link, page=None):
        self.driver.get(link)
        self.until(lambda: self.find("main > *"))
        if page:
            self.go(page)
        return self

    def go(self, page):
        self.driver.execute_async_script(
            "const [hash, done] = arguments; if (location.hash === hash) return done();"
            "addEventListener('hashchange', () => done(), {once: true}); location.hash = hash",
            f"#/{page}",
        )

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def until(self, condition, patience=40):
        passing = (NoSuchElementException, StaleElementReferenceException)
        try:
            return WebDriverWait(self.driver, patience, 0.05, passing).until(lambda _: condition())
        except Exception as failure:
            failure.add_note(f"The page says:\n{self.find('body').text.split()}\n{self.errors()}")
            raise

    def shows(self, text, selector="body"):
        self.until(lambda: text.lower() in self.find(selector).text.lower())

    def press(self, label, within="body"):
        def pressed():
            button = self.find(within).find_element(By.XPATH, f".//*[self::button or self::a][.='{label}']")
            return button.is_enabled() and button.is_displayed() and not button.click() and button

        return self.until(pressed)

    def press_twice(self, label, within="body"):
        """The second press counts only once it cannot be half of a double click."""
        self.press(label, within)
        self.until(lambda: self.script("const armed = document.querySelector('.armed'); armed?.click(); return !armed"))

    def field(self, parameter):
        selector = f'[data-name="{parameter}"]:not([aria-busy=true]) input:enabled'
        return self.until(lambda: self.find(selector))

    def reads(self, parameter, number, unit):
        """Waits for a read-back, which may lie a few counts off."""

        def is_there():
            shown, _, symbol = self.field(parameter).get_property("value").partition(" ")
            return symbol == unit and abs(float(shown) - number) < 1e-4 * number

        self.until(is_there)

    def set(self, parameter, text):
        self.field(parameter).send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.ENTER)
        self.field(parameter)

    def turn_on(self, parameter="laser.emission"):
        self.press_twice("on", f'[data-name="{parameter}"]')
        self.shows("light on", "#light")

    def write_plan(self, text):
        self.go("runs/new")
        editor = self.until(lambda: self.find("textarea"))
        self.script("arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))", editor, text)

    def plotted(self):
        return int(self.find(".plot").get_attribute("data-points") or 0)

    def errors(self):
        """Exceptions and breaches of the content policy. A daemon that is away is neither."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]

    def close(self):
        self.driver.quit()


class Refused(Exception):
    pass


class Tab:
    """Speaks as the page does, with no browser."""

    def __init__(self, link, token=None, **handshake):
        address = address_of(link)
        handshake = {"origin": f"http://{address}", "http_no_proxy": ["*"], **handshake}
        self.socket = websocket.create_connection(f"ws://{address}/calls", timeout=60, **handshake)
        challenge = self.socket.recv().encode()
        self.proof = hmac.new((token or token_in(link)).encode(), challenge, hashlib.sha256).hexdigest()
        self.socket.send(self.proof)
        self.name = self.socket.recv()

    def send(self, method, **request):
        self.socket.send(f"1 {method}\n{json.dumps(request)}")

    def receive(self):
        line, _, rest = self.socket.recv().partition(b"\n")
        answer = json.loads(line)
        if "failure" in answer:
            raise Refused(answer["failure"])
        for index, name, size in answer["parts"]:
            answer["replies"][index][name], rest = rest[:size], rest[size:]
        return answer["replies"][0]

    def call(self, method, **request):
        self.send(method, **request)
        return self.receive()

    def set(self, settings):
        return self.call("Bench/Set", values={name: {"text": text} for name, text in settings.items()})
