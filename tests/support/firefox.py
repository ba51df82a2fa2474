"""A page in the system's Firefox, over WebDriver BiDi. Playwright drives only its own build of Firefox."""

import asyncio
import itertools
import json
import shutil
from contextlib import asynccontextmanager

from websockets.asyncio.client import connect

from tests.support import eventually, require

ENTER = "\ue007"
_PREFERENCES = """
// Without names to look up, Firefox reaches only the test's own servers, and none of its maker's.
user_pref("network.dns.disabled", true);
// A mouse, which a machine without a screen lacks.
user_pref("ui.primaryPointerCapabilities", 6);
"""


class Firefox:
    """One tab. `faults` collects its uncaught errors and its breaches of the content policy."""

    def __init__(self, socket):
        self._socket = socket
        self._ids = itertools.count()
        self.faults = []

    async def start(self):
        await self._call("session.new", capabilities={})
        await self._call("session.subscribe", events=["log.entryAdded"])
        report = "({ violatedDirective }) => { throw new Error(violatedDirective); }"
        watch = f"() => addEventListener('securitypolicyviolation', {report})"
        await self._call("script.addPreloadScript", functionDeclaration=watch)
        self._tab = self._frame = (await self._call("browsingContext.create", type="tab"))["context"]
        await self._call(
            "browsingContext.setViewport", context=self._tab, viewport={"width": 1360, "height": 860}
        )

    async def goto(self, url):
        """Load a page afresh, even if only the fragment of its address differs."""
        self._frame = self._tab
        for each in ("about:blank", url):
            await self._call("browsingContext.navigate", context=self._tab, url=each, wait="complete")

    async def enter_frame(self):
        """Wait for the page to have an iframe, and act in that from now on."""

        async def frames():
            return (await self._call("browsingContext.getTree", root=self._tab))["contexts"][0]["children"]

        self._frame = (await eventually(frames))[0]["context"]

    async def evaluate(self, expression):
        """Return the value of a JavaScript expression, which must be a string, a number or a boolean."""
        target = {"context": self._frame}
        outcome = await self._call("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert outcome["type"] == "success", outcome
        return outcome["result"].get("value")

    async def find(self, selector, text=""):
        """Wait for a visible element that holds the text, and return its centre."""
        centre = f"""JSON.stringify([...document.querySelectorAll({json.dumps(selector)})]
            .filter((each) => each.checkVisibility() && each.textContent.includes({json.dumps(text)}))
            .map((each) => each.getBoundingClientRect())
            .map(({{ x, y, width, height }}) => ({{ x: x + width / 2, y: y + height / 2 }}))[0])"""
        return json.loads(await eventually(lambda: self.evaluate(centre)))

    async def click(self, selector, text=""):
        press = [{"type": type, "button": 0} for type in ("pointerDown", "pointerUp")]
        await self._act("pointer", [{"type": "pointerMove"} | await self.find(selector, text), *press])

    async def type(self, keys):
        await self._act(
            "key", [{"type": type, "value": key} for key in keys for type in ("keyDown", "keyUp")]
        )

    async def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        await self._call("input.performActions", context=self._frame, actions=[source])

    async def _call(self, method, **params):
        id = next(self._ids)
        await self._socket.send(json.dumps({"id": id, "method": method, "params": params}))
        async with asyncio.timeout(90):
            while (message := json.loads(await self._socket.recv())).get("id") != id:
                if message.get("params", {}).get("type") == "javascript":
                    self.faults.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


@asynccontextmanager
async def open_firefox(profile):
    """Start Firefox with a new profile in that folder. Any of its `faults` fails the test."""
    program = require(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
    profile.mkdir()
    (profile / "user.js").write_text(_PREFERENCES)
    options = ("--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
    with (profile / "log").open("w") as log:
        process = await asyncio.create_subprocess_exec(program, *options, stdout=log, stderr=log)
    try:
        announced = profile / "WebDriverBiDiServer.json"
        await eventually(lambda: announced.exists() and announced.read_text().rstrip().endswith("}"))
        address = json.loads(announced.read_text())
        async with connect(f"ws://127.0.0.1:{address['ws_port']}/session", max_size=None) as socket:
            firefox = Firefox(socket)
            await firefox.start()
            yield firefox
        assert not firefox.faults, firefox.faults
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()
