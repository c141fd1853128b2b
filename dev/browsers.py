"""One tab in a headless Chromium or Firefox that cannot reach the network, for the page's tests and its benchmark.

Playwright drives only its own build of Firefox, so the installed one is driven over WebDriver BiDi.
"""

import json
import re
import shutil
import subprocess
import time
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from playwright.sync_api import Error, sync_playwright
from websockets.sync.client import connect

Place = tuple[float, float]
_PATIENCE_S = 60


class NoBrowserError(Exception):
    pass


class Tab:
    """`problems` has what the page logged or threw. Input is real: it goes through the browser's own handling."""

    problems: list[str]
    missing_files: list[str]
    """Chromium's reports of them. The page goes on without its images, so they do not end an `until`."""

    def until(self, expression: str) -> Any:
        deadline = time.monotonic() + _PATIENCE_S
        while not (answer := self.js(expression)):
            if time.monotonic() > deadline or self.problems:
                raise TimeoutError(f"{expression} stays false. Problems: {self.problems}")
            time.sleep(0.01)
        return answer

    def settle(self) -> None:
        self.js("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(null))))")

    def of(self, selector: str, expression: str) -> Any:
        return self.js(f"document.querySelector({json.dumps(selector)}).{expression}")

    def box(self, selector: str) -> dict[str, float]:
        return self.of(selector, "getBoundingClientRect().toJSON()")

    def middle(self, selector: str) -> Place:
        box = self.box(selector)
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click(self, target: str | Place) -> None:
        self.drag([self.middle(target) if isinstance(target, str) else target])

    def pixels(self, selector: str) -> np.ndarray:
        """RGB."""
        self.settle()
        picture, box = cv2.imdecode(np.frombuffer(self.screenshot(), np.uint8), cv2.IMREAD_COLOR), self.box(selector)
        return picture[round(box["top"]) : round(box["bottom"]), round(box["left"]) : round(box["right"]), ::-1]


class _Chromium(Tab):
    def __init__(self, page: Any) -> None:
        self._page, self.problems, self.missing_files = page, [], []
        page.on("pageerror", lambda error: self.problems.append(error.stack))
        page.on("console", self._on_console)
        self.open, self.js = page.goto, page.evaluate
        self._send = page.context.new_cdp_session(page).send
        self.back, self.press = page.go_back, page.keyboard.press

    def _on_console(self, message: Any) -> None:
        (self.missing_files if "ERR_FILE_NOT_FOUND" in message.text else self.problems).append(message.text)

    def screenshot(self) -> bytes:
        picture = self._send("Page.captureScreenshot", {"optimizeForSpeed": True})["data"]
        return b64decode(picture)

    def resize(self, width: int, height: int) -> None:
        self._page.set_viewport_size({"width": width, "height": height})

    def point(self, place: Place) -> None:
        self._page.mouse.move(*place)

    def drag(self, places: list[Place]) -> None:
        self.point(places[0])
        self._page.mouse.down()
        for place in places[1:]:
            self.point(place)
        self._page.mouse.up()

    def scroll(self, place: Place, pixels: int) -> None:
        self.point(place)
        self._page.mouse.wheel(0, pixels)

    def touch(self, *fingers: list[Place]) -> None:
        for step, places in enumerate(zip(*fingers, strict=True)):
            points = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(places)]
            self._send(
                "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points}
            )
        self._send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


class _Firefox(Tab):
    _KEYS = {"Enter": 0x07, "Shift": 0x08, "Control": 0x09, "Escape": 0x0C, "End": 0x10, "Home": 0x11}  # noqa: RUF012
    _KEYS |= {"ArrowLeft": 0x12, "ArrowRight": 0x14, "ArrowDown": 0x15}

    def __init__(self, socket: Any) -> None:
        self._socket, self._numbers, self.problems, self.missing_files = socket, count(), [], []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._tab = self._call("browsingContext.create", type="tab")["context"]

    def _call(self, method: str, **parameters: Any) -> Any:
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (answer := json.loads(self._socket.recv(_PATIENCE_S))).get("id") != number:
            self.problems.append(answer["params"]["text"])
        if answer["type"] == "error":
            raise RuntimeError(f"{method}: {answer['message']}")
        return answer["result"]

    def _act(self, kind: str, *devices: list[dict[str, Any]]) -> None:
        device = (
            {"type": "pointer", "parameters": {"pointerType": kind}} if kind in ("mouse", "touch") else {"type": kind}
        )
        actions = [{**device, "id": f"{kind}{number}", "actions": each} for number, each in enumerate(devices)]
        self._call("input.performActions", context=self._tab, actions=actions)

    def open(self, address: str) -> None:
        self._call("browsingContext.navigate", context=self._tab, url=address, wait="complete")

    def back(self) -> None:
        self._call("browsingContext.traverseHistory", context=self._tab, delta=-1)

    def js(self, expression: str) -> Any:
        as_json = f"(async () => JSON.stringify((await ({expression})) ?? null))()"
        answer = self._call("script.evaluate", expression=as_json, target={"context": self._tab}, awaitPromise=True)
        if answer["type"] == "exception":
            raise RuntimeError(answer["exceptionDetails"]["text"])
        return json.loads(answer["result"]["value"])

    def screenshot(self) -> bytes:
        return b64decode(self._call("browsingContext.captureScreenshot", context=self._tab)["data"])

    def resize(self, width: int, height: int) -> None:
        self._call("browsingContext.setViewport", context=self._tab, viewport={"width": width, "height": height})

    def press(self, keys: str) -> None:
        values = [chr(0xE000 + self._KEYS[key]) if key in self._KEYS else key for key in keys.split("+")]
        steps = [("keyDown", value) for value in values] + [("keyUp", value) for value in reversed(values)]
        self._act("key", [{"type": kind, "value": value} for kind, value in steps])

    def point(self, place: Place) -> None:
        self._act("mouse", _stroke([place])[:1])

    def drag(self, places: list[Place]) -> None:
        self._act("mouse", _stroke(places))

    def scroll(self, place: Place, pixels: int) -> None:
        self._act(
            "wheel", [{"type": "scroll", "x": round(place[0]), "y": round(place[1]), "deltaX": 0, "deltaY": pixels}]
        )

    def touch(self, *fingers: list[Place]) -> None:
        self._act("touch", *map(_stroke, fingers))


def _stroke(places: list[Place]) -> list[dict[str, Any]]:
    first, *rest = ({"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in places)
    return [first, {"type": "pointerDown", "button": 0}, *rest, {"type": "pointerUp", "button": 0}]


def _installed(*names: str) -> str | None:
    """Not a snap, which cannot read temporary files."""
    paths = (Path(path).resolve() for name in names if (path := shutil.which(name)))
    return next((str(path) for path in paths if "snap" not in path.parts), None)


@contextmanager
def chromium() -> Iterator[Tab]:
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(
                executable_path=_installed("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
            )
        except Error as error:
            raise NoBrowserError(error.message.splitlines()[0]) from None
        with browser:
            yield _Chromium(browser.new_page(offline=True))


@contextmanager
def firefox() -> Iterator[Tab]:
    if not (program := _installed("firefox-esr", "firefox")):
        raise NoBrowserError("Firefox is not installed")
    with TemporaryDirectory(ignore_cleanup_errors=True) as profile, Path(profile, "log").open("w") as log:
        Path(profile, "user.js").write_text('user_pref("network.dns.disabled", true);\n')
        command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
        with subprocess.Popen(command, stdout=log, stderr=log) as process:
            try:
                deadline = time.monotonic() + _PATIENCE_S
                while not (address := re.search(r"(ws://127\.0\.0\.1:\d+)\n", said := Path(log.name).read_text())):
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise NoBrowserError(f"Firefox did not start: {said}")
                    time.sleep(0.02)
                with connect(f"{address[1]}/session", max_size=None, proxy=None) as socket:
                    yield _Firefox(socket)
            finally:
                process.kill()


BROWSERS = {"chromium": chromium, "firefox": firefox}
