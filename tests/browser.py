"""Headless Chromium and Firefox, and other programs that look at what Clearwood draws."""

import base64
import contextlib
import gc
import os
import shutil
import socket
import tempfile

import pytest

# Chromium would otherwise call home when it starts.
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# A finger rests before it lifts. Otherwise the page flies on, and the next tap only stops it.
_REST_MS = 200


def lacking(what):
    """Skip for lack of something that users need not have. CI has it, so there it is a failure."""
    required = os.environ.get("CLEARWOOD_REQUIRE_REFERENCES")
    (pytest.fail if required else pytest.skip)(f"{what} is not installed")


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or lacking(names[0])


@contextlib.contextmanager
def chromium():
    path = program("chromium", "chromium-browser", "google-chrome")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


class ChromiumTab:
    """What the report's tests do to a page. `FirefoxTab` has the same methods."""

    def __init__(self, browser, width, height, has_touch):
        size = {"width": width, "height": height}
        self._page = browser.new_page(
            offline=True, viewport=size, has_touch=has_touch, is_mobile=has_touch
        )
        self._devtools = self._page.context.new_cdp_session(self._page)

    def open(self, path):
        self._page.goto(path.as_uri())

    def run(self, script, *arguments):
        """`script` is a function's body, which finds its values in `arguments`."""
        return self._page.evaluate(
            f"values => (function () {{ {script} }})(...values)", list(arguments)
        )

    def drag(self, points):
        """With the mouse. One point is a click."""
        mouse = self._page.mouse
        mouse.move(*points[0])
        mouse.down()
        for point in points[1:]:
            mouse.move(*point)
        mouse.up()

    def swipe(self, points):
        """With a finger. One point is a tap."""
        for at, (x, y) in enumerate(points):
            event = {"type": "touchMove" if at else "touchStart", "touchPoints": [{"x": x, "y": y}]}
            self._devtools.send("Input.dispatchTouchEvent", event)
        if points[1:]:
            self._page.wait_for_timeout(_REST_MS)
        self._devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def hover(self, point):
        self._page.mouse.move(*point)

    def pinch(self, point, distance):
        """As a trackpad does: the wheel, with Ctrl held."""
        self._page.mouse.move(*point)
        self._page.keyboard.down("Control")
        self._page.mouse.wheel(0, distance)
        self._page.keyboard.up("Control")

    def press(self, key):
        self._page.keyboard.press(key)

    def print_to_a4(self):
        return self._page.pdf(format="A4")

    def screenshot(self):
        return self._page.screenshot()


class FirefoxTab:
    def __init__(self, client, width, height):
        self._client = client
        # A window cannot be as narrow as a phone, but the page's frame in it can.
        client.set_window_rect(width=width + 200, height=height + 200)
        with client.using_context("chrome"):
            size = f"width: {width}px; height: {height}px; min-width: 0; min-height: 0"
            client.execute_script("gBrowser.selectedBrowser.style.cssText = arguments[0]", [size])

    def open(self, path):
        self._client.navigate(path.as_uri())

    def run(self, script, *arguments):
        return self._client.execute_script(script, arguments, sandbox=None)

    def drag(self, points):
        mouse = self._client.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        (x, y), *others = ([round(each) for each in point] for point in points)
        mouse.pointer_move(x, y).pointer_down()
        for x, y in others:
            mouse.pointer_move(x, y, duration=0)
        mouse.pointer_up().perform()

    def swipe(self, points):
        """WebDriver's touches reach only the page's scripts. These also scroll, as real ones do."""
        with self._client.using_context("chrome"):
            self._client.execute_async_script(
                _FIREFOX_SWIPE, [points, _REST_MS * bool(points[1:])], sandbox="system"
            )

    def hover(self, point):
        mouse = self._client.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(*map(round, point)).perform()

    def pinch(self, point, distance):
        actions = self._client.actions
        actions.sequence("key", "keys").key_down(_FIREFOX_KEYS["Control"]).perform()
        actions.sequence("wheel", "wheel").scroll(*map(round, point), 0, distance).perform()
        actions.release()

    def press(self, key):
        self._client.actions.sequence("key", "keys").send_keys(_FIREFOX_KEYS[key]).perform()

    def print_to_a4(self):
        options = {"page": {"width": 21, "height": 29.7}, "shrinkToFit": False}
        return base64.b64decode(self._client._send_message("WebDriver:Print", options, key="value"))

    def screenshot(self):
        return self._client.screenshot(format="binary", full=False)


_FIREFOX_KEYS = {
    "Control": "\ue009",
    "Escape": "\ue00c",
    "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
}
_FIREFOX_SWIPE = """
const [points, rest, done] = arguments, { windowUtils, gBrowser } = window;
const { screenX, screenY } = gBrowser.selectedBrowser;
const pause = (ms) => new Promise((next) => window.setTimeout(next, ms));
const touch = (state, [x, y]) =>
  windowUtils.sendNativeTouchPoint(0, state, screenX + x, screenY + y, 1, 90, null);
(async () => {
  for (const point of points) {
    touch(windowUtils.TOUCH_CONTACT, point);
    await pause(20);
  }
  await pause(rest);
  touch(windowUtils.TOUCH_REMOVE, points.at(-1));
  done();
})();
"""
_FIREFOX_SETTINGS = {"network.dns.disabled": True, "dom.w3c_touch_events.enabled": 1}


@contextlib.contextmanager
def tabs_of(name):
    """Starts "chromium" or "firefox", and gives a function from a size and touch to a tab."""
    if name == "chromium":
        with chromium() as browser:
            yield lambda *form: ChromiumTab(browser, *form)
        return
    path = program("firefox-esr", "firefox")
    from marionette_driver.marionette import Marionette

    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        client = Marionette(
            bin=os.path.realpath(path),
            port=port,
            headless=True,
            prefs=_FIREFOX_SETTINGS,
            app_args=["--remote-allow-system-access"],  # to size the page's frame
            workspace=folder,
            gecko_log=f"{folder}/log.txt",
        )
        try:
            client.start_session()
            yield lambda width, height, _: FirefoxTab(client, width, height)
        finally:
            client.cleanup()
            gc.collect()  # Its profile must be tidied away before Python starts to shut down.
