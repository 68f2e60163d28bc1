"""Opens pages in real Chromium, and tells what each one ran or loaded. It needs the `network` fixture."""

import fcntl
import json
import os
import select
import shutil
import subprocess
import tempfile
from collections import defaultdict
from contextlib import contextmanager

import pytest

HTML, XHTML, SVG = "text/html", "application/xhtml+xml", "image/svg+xml"
GUESSED = "unknown/unknown"  # at which Chromium looks at the first bytes
HOME = "http://pages.example.test"
ELSEWHERE = "http://elsewhere.example.test"
FRAMES_AT_ONCE = 40
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-dev-shm-usage --disable-site-isolation-trials
--no-proxy-server --remote-debugging-pipe""".split()

# Gives, for each frame, the scripts that wait for a reader's click, pointer or patience.
OPEN_FRAMES = """async addresses => {
  const frames = addresses.map(src => Object.assign(document.createElement("iframe"), {src, width: 60, height: 60}));
  document.body.replaceChildren(...frames);
  await Promise.all(frames.map(frame => new Promise(loaded => frame.onload = loaded)));
  const elements = frames.map(frame => [...frame.contentDocument?.querySelectorAll("*") ?? []]);
  for (const element of elements.flat()) {
    element.setCurrentTime?.(1);
    element.getBoundingClientRect();
  }
  await new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)));
  const runs = element => {
    const link = element.localName == "a" && (element.href?.animVal ?? element.href);
    return URL.parse(link)?.protocol == "javascript:" || element.httpEquiv?.toLowerCase() == "refresh" ||
      element.getAttributeNames().some(name => name.startsWith("on") && name in element);
  };
  return elements.map(all => all.filter(runs).map(element => element.cloneNode().outerHTML));
}"""


class Browser:
    """One tab, driven by the DevTools protocol. Each page gets a frame, and a folder of its own on a mock."""

    def __init__(self, network, commands, replies):
        self.commands, self.replies = commands, replies
        self.unread = b""
        self.events = []
        self.last_id = 0
        self.pages = {"/": (HTML, b"<!doctype html><body>")}
        for origin in (HOME, ELSEWHERE):
            network.serve(origin.removeprefix("http://"), self.answer, tls=False)
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Debugger"):
            self.call(f"{domain}.enable")
        self.call("Page.navigate", url=f"{HOME}/")
        self.evaluate("new Promise(ready => document.readyState == 'complete' ? ready() : onload = () => ready())")

    def answer(self, request):
        media_type, content = self.pages.get(request.target, ("text/plain", b""))
        request.reply(body=content, headers={"Content-Type": media_type, "Cache-Control": "no-store"})

    def call(self, method, **parameters):
        self.last_id += 1
        command = {"id": self.last_id, "method": method, "params": parameters, **self.session}
        self.commands.write(json.dumps(command).encode() + b"\0")
        self.commands.flush()
        while (message := self.next_message()).get("id") != self.last_id:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def next_message(self):
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], 300)[0], "Chromium does not answer"
            assert (data := self.replies.read(1 << 16)), "Chromium has ended"
            self.unread += data
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def deeds_of(self, pages):
        """For each pair of a media type and a content, what it did. That is nothing for a passive page."""
        deeds = []
        for first in range(0, len(pages), FRAMES_AT_ONCE):
            deeds += self.open_together(pages[first : first + FRAMES_AT_ONCE])
        return deeds

    def open_together(self, pages):
        addresses = []
        for page in pages:
            path = f"/{len(self.pages)}/page"
            self.pages[path] = page
            addresses.append(HOME + path)
        self.events.clear()
        waiting = self.evaluate(f"({OPEN_FRAMES})({json.dumps(addresses)})")
        done = self.deeds_by_address(addresses)
        assert set(done) == set(addresses), "a page was not opened"
        return [done[address] + scripts for address, scripts in zip(addresses, waiting)]

    def deeds_by_address(self, addresses):
        address_of = {}
        deeds = defaultdict(list)
        for event in self.events:
            method, details = event["method"], event["params"]
            frame = details.get("frameId") or details.get("executionContextAuxData", {}).get("frameId")
            if method == "Network.requestWillBeSent":
                url = details["request"]["url"]
                if frame not in address_of and url in addresses:
                    address_of[frame] = url
                    deeds[url] = []
                elif frame in address_of and not is_own_part(url, details.get("type"), address_of[frame]):
                    deeds[address_of[frame]].append(f"loads {url}")
            elif method == "Page.frameAttached" and details["parentFrameId"] in address_of:
                deeds[address_of[details["parentFrameId"]]].append("makes a frame")
            elif method in ("Debugger.scriptParsed", "Debugger.scriptFailedToParse") and frame in address_of:
                # Chromium shows plain XML as a tree, with a script of its own in a world of its own.
                if details["executionContextAuxData"]["isDefault"]:
                    deeds[address_of[frame]].append("runs a script")
        return deeds


def is_own_part(url, kind, page):
    """What a passive page may ask for: itself, for a `#fragment`, embedded data, and pictures beside it."""
    if kind == "Document":
        return False
    is_beside = kind == "Image" and url.startswith(page.removesuffix("page"))
    return url == page or is_beside or url.startswith("data:")


@contextmanager
def chromium(network):
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is missing")
    (commands_in, commands_out), (replies_in, replies_out) = os.pipe(), os.pipe()
    # Chromium wants them as 3 and 4, so they must not start there.
    ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in (commands_in, replies_out)]
    with (
        tempfile.TemporaryDirectory(prefix="policyc-browser-", ignore_cleanup_errors=True) as folder,
        open(commands_out, "wb") as commands,
        open(replies_in, "rb", buffering=0) as replies,
    ):
        flags = [*FLAGS, f"--user-data-dir={folder}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        process = subprocess.Popen(
            ["bash", "-c", f'exec "$@" 3<&{ends[0]} 4>&{ends[1]}', "bash", program, *flags],
            pass_fds=ends,
            env={"PATH": os.environ["PATH"], "HOME": folder, "TMPDIR": folder},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for end in (commands_in, replies_out, *ends):
            os.close(end)
        try:
            yield Browser(network, commands, replies)
        finally:
            commands.close()  # at which Chromium ends
            try:
                process.wait(120)
            finally:
                process.kill()
