"""Opens pages in headless Firefox, to check that what was built in Chromium works there too.

It speaks Marionette, on a port of the loopback interface that Firefox chooses. A message is its
length in decimal, a colon, and a JSON array.
"""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path
from typing import Any

import support
from support import browser

PREFERENCES = {
    "marionette.port": 0,
    # Nothing is looked up or fetched.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    # Fewer processes start sooner.
    "browser.newtabpage.enabled": False,
    "browser.startup.page": 0,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}
# Exceptions, rejected promises and what the content security policy refused, in local files.
ERRORS = """return Services.console.getMessageArray()
    .filter(m => m instanceof Ci.nsIScriptError && m.sourceName.startsWith("file:") &&
                 !(m.flags & (m.warningFlag | m.infoFlag)))
    .map(m => `${m.sourceName}:${m.lineNumber}: ${m.errorMessage}`);"""


class Firefox:
    """One tab of a browser with an empty profile, which lasts as long as `owner`."""

    def __init__(self, owner: browser.Owner, width: int = 1400, height: int = 1000) -> None:
        program = browser.find_program("firefox-esr", "firefox")
        home = support.temp_dir(owner)
        (home / "user.js").write_text("".join(f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
                                              for name, value in PREFERENCES.items()))
        settings = {"HOME": str(home), "XDG_CONFIG_HOME": str(home), "XDG_CACHE_HOME": str(home),
                    "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "MOZ_CRASHREPORTER_DISABLE": "1",
                    "MOZ_REMOTE_ALLOW_SYSTEM_ACCESS": "1",  # Only the browser's own context has the console.
                    "MOZ_HEADLESS_WIDTH": str(width), "MOZ_HEADLESS_HEIGHT": str(height)}
        self._log = home / "log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [program, "--headless", "--marionette", "--no-remote", "--profile", home], stdin=subprocess.DEVNULL,
                stdout=log, stderr=log, env={**os.environ, **settings}, start_new_session=True)
        browser.clean_up(owner, self._kill)

        port = home / "MarionetteActivePort"
        support.wait_until(lambda: self._is_listening(port), "Firefox to start", support.TIMEOUT_S)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), support.TIMEOUT_S) as connection:
            self._stream = connection.makefile("rwb")
        browser.clean_up(owner, self._stream.close)
        self._receive()
        self._call("WebDriver:NewSession")

    def open(self, path: Path | str) -> None:
        self._call("WebDriver:Navigate", url=Path(path).resolve().as_uri())
        support.wait_until(lambda: self.evaluate("!document.getElementById('plain')") or self.errors, "the page")
        self.evaluate(browser.NEXT_FRAME)

    @property
    def errors(self) -> list[str]:
        """Of every page so far."""
        self.evaluate(browser.NEXT_FRAME)
        self._call("Marionette:SetContext", value="chrome")
        errors = self.evaluate(f"(() => {{ {ERRORS} }})()")
        self._call("Marionette:SetContext", value="content")
        return errors

    def evaluate(self, expression: str) -> Any:
        """Its value, or that of the promise that it is. It sees the document, but not the page's variables."""
        return self._call("WebDriver:ExecuteScript", script=f"return {expression}", args=[])["value"]

    def text(self, selector: str) -> str:
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText")

    def click(self, selector: str) -> None:
        """In the middle of the first match."""
        x, y = self.evaluate(f"""(e => {{
            e.scrollIntoView({{block: "center"}});
            const box = e.getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2];
        }})(document.querySelector({json.dumps(selector)}))""")
        self._act("pointer", {"type": "pointerMove", "x": round(x), "y": round(y)},
                  {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0})

    def _act(self, device: str, *actions: browser.Json) -> None:
        self.evaluate(browser.NEXT_FRAME)
        self._call("WebDriver:PerformActions", actions=[{"type": device, "id": device, "actions": actions}])
        self.evaluate(browser.NEXT_FRAME)

    def _is_listening(self, port: Path) -> bool:
        if self._process.poll() is not None:
            raise AssertionError(f"Firefox exited:\n{self._log.read_text(errors='replace')}")
        return port.exists() and port.stat().st_size > 0

    def _kill(self) -> None:
        try:
            os.killpg(self._process.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        self._process.wait()

    def _call(self, command: str, **parameters: Any) -> Any:
        request = json.dumps([0, 1, command, parameters]).encode()
        self._stream.write(b"%d:%s" % (len(request), request))
        self._stream.flush()
        _, _, error, result = self._receive()
        if error:
            raise AssertionError(f"{command} {parameters}: {error['message']}")
        return result

    def _receive(self) -> Any:
        length = b""
        while (byte := self._stream.read(1)) != b":":
            if not byte:
                raise AssertionError(f"Firefox exited:\n{self._log.read_text(errors='replace')}")
            length += byte
        return json.loads(self._stream.read(int(length)))
