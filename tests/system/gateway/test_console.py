"""The reviewers' page, in real Chromium. With POLICYC_SCREENSHOTS set to a folder, each view is saved there."""

import base64
import json
import os
from pathlib import Path

import pytest

from support.browser import ELSEWHERE, HOME, chromium
from support.gateway import Gate, proposal, python_policy
from support.gateway_agent import Agent, agent_of, eventually, stdout_of

pytestmark = pytest.mark.unsanitized("its time goes to the browser")

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)<\\/script>"
SIZES = {"wide": 1200, "narrow": 360}


class Console:
    def __init__(self, browser, address):
        self.browser, self.address = browser, address
        browser.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.open()

    def open(self):
        self.browser.call("Page.navigate", url=f"{self.address}/console")
        eventually(lambda: self.browser.evaluate("!!document.querySelector('main h1')"))

    def text(self):
        return self.browser.evaluate("document.body.innerText")

    def expect(self, text):
        eventually(lambda: text in self.text())

    def press(self, key):
        details = {"Tab": {"windowsVirtualKeyCode": 9}, "Enter": {"windowsVirtualKeyCode": 13, "text": "\r"}}[key]
        self.browser.call("Input.dispatchKeyEvent", type="keyDown", key=key, **details)
        self.browser.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def choose(self, label, then):
        """By keyboard alone."""
        for _ in range(100):
            self.press("Tab")
            if self.browser.evaluate("document.activeElement.textContent") == label:
                self.press("Enter")
                return self.expect(then)
        pytest.fail(f"no Tab reaches {label} in {self.text()}")

    def sign_in(self, token, then="Sign out"):
        self.browser.evaluate("document.querySelector('input').select()")
        self.browser.call("Input.insertText", text=token)
        self.press("Enter")
        self.expect(then)

    def go(self, fragment, then):
        self.browser.evaluate(f"location.hash = {json.dumps(fragment)}")
        self.expect(then)

    def look(self, name):
        """No view scrolls sideways, or has an element that the script did not make."""
        for size, width in SIZES.items():
            self.browser.call("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)
            assert self.browser.evaluate("document.documentElement.scrollWidth") <= width, (name, size)
            if folder := os.environ.get("POLICYC_SCREENSHOTS"):
                picture = self.browser.call("Page.captureScreenshot", captureBeyondViewport=True)["data"]
                Path(folder, f"{name}-{size}.png").write_bytes(base64.b64decode(picture))
        assert self.browser.evaluate("document.querySelectorAll('main img, main script').length") == 0


@pytest.fixture
def gate(work):
    made = Gate(work)
    made.offer("held", python_policy("require 1 reviewer", 'session { purpose = "A test" }'))
    made.offer("open", python_policy(body='session { purpose = "A test" }'))
    made.configure(keep_jobs=1000)
    return made


@pytest.fixture
def tokens(gate):
    return {"caller": gate.caller("agent", proposals_per_minute=100_000, most_pending=1000), "reviewer": gate.reviewer("rita")}


@pytest.fixture
def agent(gate, tokens, network):
    with agent_of(gate, "--listen", "127.0.0.1:0") as made:
        yield Agent(made.server, tokens["caller"])


@pytest.fixture
def console(agent, network):
    with chromium(network) as browser:
        yield Console(browser, agent.server.address)


def test_a_reviewer_approves_rejects_and_stops_by_keyboard(gate, tokens, agent, console):
    console.look("sign-in")
    console.sign_in(tokens["caller"], then="a caller cannot be one")
    console.sign_in(tokens["reviewer"], then="No job is waiting")
    console.look("waiting-empty")
    console.choose("Jobs", then="There is none")
    console.look("jobs-empty")
    console.choose("Key", then="has no key yet")
    console.choose("Make a key", then="BEGIN PUBLIC KEY")
    console.look("key")
    gate.work.write("browser.pub", console.browser.evaluate("document.getElementById('public-key').textContent"))

    script = f"import socket\nprint('{MARKUP}')  # \u202e hidden\nsocket.socket(socket.AF_INET, socket.SOCK_RAW)"
    name = "<img src=x onerror=alert(1)> ?#%.txt"
    job = agent.hold(script, reason=MARKUP, correlation_id=MARKUP, inputs={"data": [{"name": name, "text": "given " + MARKUP}]})
    short = job["job_id"][:8]
    console.open()
    console.choose("Waiting", then=short)
    console.choose(short, then="Approve and sign")
    assert console.text().count(MARKUP) == 3 and name in console.text() and "\\u{202e} hidden" in console.text()
    console.look("approval")
    console.choose("Approve and sign", then="does not trust key")
    gate.trust("browser.pub", "reviewer")
    console.choose("Approve and sign", then="Proposed")
    assert "<img" in stdout_of(agent.get(job))
    console.choose("Jobs", then="not accepted")
    console.choose(short, then="Standard output")
    assert "Denials" in console.text() and console.text().count("<img src=x") >= 2, console.text()
    console.look("job")

    unwanted = agent.hold(code=[{"name": "main.py", "text": "import binary \\\r\nplain\r\n"}, {"name": "binary.pyc", "base64": "/w=="}])
    console.go(f"approval/{unwanted['job_id']}", then="not open above: 1.")
    assert console.text().count("\\u{d}") == 1
    console.choose("Reject", then="a person rejected it")

    session = agent.call("POST", "/v1/sessions", {"policy": "open", "correlation_id": "s"})
    agent.call("POST", f"/v1/sessions/{session['job_id']}/steps", {"command": ["python3", "-c", f"'{MARKUP}'"]})
    console.go(f"job/{session['job_id']}", then="exited 0")
    console.look("session")
    console.choose("Stop", then="cancelled")

    events = console.browser.events
    assert not [event for event in events if event["method"] == "Page.javascriptDialogOpening"]
    requested = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    assert [url for url in requested if not url.startswith((console.address, HOME))] == []


def test_what_changed_is_not_offered_for_signing_and_another_site_can_make_no_call(gate, tokens, agent, console):
    console.sign_in(tokens["reviewer"])
    console.go("key", then="Make a key")
    console.choose("Make a key", then="BEGIN PUBLIC KEY")
    gate.work.write("browser.pub", console.browser.evaluate("document.getElementById('public-key').textContent"))
    gate.trust("browser.pub", "reviewer")
    swapped, job = agent.hold("print(1)"), agent.hold("print(2)")
    (gate.jobs / swapped["job_id"] / "files/code/main.py").write_text("print(3)")
    console.go(f"approval/{swapped['job_id']}", then="lost or changed")
    assert "Approve" not in console.text()
    console.go(f"approval/{job['job_id']}", then="Approve and sign")
    (gate.jobs / job["job_id"] / "job.request").write_bytes((gate.jobs / swapped["job_id"] / "job.request").read_bytes())
    console.choose("Approve and sign", then="no longer the one that was frozen")

    # Even a page that has the token, and is on the same machine, gets nothing done.
    cancel = f"{console.address}/v1/jobs/{job['job_id']}/cancel"
    attempts = f"""Promise.all([
      fetch("{cancel}", {{method: "POST", headers: {{Authorization: "Bearer {tokens["reviewer"]}"}}}}),
      fetch("{console.address}/healthz"),
      fetch("{cancel}", {{method: "POST", mode: "no-cors"}}),
    ].map(sent => sent.then(answer => answer.status, () => 0)))"""
    for page in (f"{ELSEWHERE}/", console.address.replace("127.0.0.1", "localhost") + "/openapi.json"):
        console.browser.call("Page.navigate", url=page)
        eventually(lambda: console.browser.evaluate("location.href") == page)
        assert console.browser.evaluate(attempts) == [0, 0, 0]
    assert agent.get(job, wait=0)["state"] == "waiting"
    assert "frame-ancestors 'none'" in agent.server.call("GET", "/console").fields["Content-Security-Policy"]
    for site, token in [("cross-site", tokens["reviewer"]), ("same-site", tokens["reviewer"]), ("same-origin", tokens["caller"])]:
        assert agent.server.call("GET", "/v1/jobs", token=token, fields={"Sec-Fetch-Site": site}).status == 403


def test_five_hundred_jobs(tokens, agent, console):
    jobs = [agent.send(proposal("pass", "held"), wait=0) for _ in range(500)]
    console.sign_in(tokens["reviewer"], then="Waiting (500)")
    console.look("waiting-500")
    for job in jobs[-40::3]:
        agent.cancel(job)
    console.go("jobs", then="Older")
    console.look("jobs-500")
    console.choose("Older", then="Newest")
    assert console.browser.evaluate("document.querySelectorAll('tbody tr').length") == 50
