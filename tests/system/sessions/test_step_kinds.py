"""What each kind of step does."""

import base64

import pytest

from support.session_holder import Refused, opened


@pytest.mark.boundaries
def test_files(host):
    data = bytes(range(256)) * 3000
    with opened(host) as holder:
        files = [{"path": "/tmp/a/b.txt", "text": "één two two\r\n"}, {"path": "/tmp/a/c", "base64": base64.b64encode(data).decode()}]
        assert holder.step(write=files)["end"] == "done"
        assert holder.shell("wc -c < c", workdir="/tmp/a")["stdout"] == f"{len(data)}\n"
        for old in ("two", "three"):
            assert holder.step(edit="/tmp/a/b.txt", old=old, new="2")["end"] == "failed"
        assert holder.step(edit="/tmp/a/b.txt", old="één", new="1")["end"] == "done"
        assert holder.step(read="/tmp/a/b.txt")["stdout"] == "1 two two\r\n"
        assert holder.step(read="/tmp/a/b.txt", offset=2, length=3)["stdout"] == "two"
        assert holder.step(list="/tmp/a")["stdout"] == f"file 11 b.txt\0file {len(data)} c\0"


@pytest.mark.boundaries
def test_input_and_signals(host):
    with opened(host) as holder:
        assert holder.step(command=["cat"], stdin="given")["stdout"] == "given"
        assert holder.step(command=["cat"])["exit_code"] == 0
        echo = holder.step(command=["cat"], background=True)["number"]
        holder.step(input=echo, text="one\n")
        assert holder.wait(echo, until_output=True)["stdout"] == "one\n"
        holder.step(signal=echo)
        answer = holder.wait(echo)
        assert (answer["end"], answer["signal"], answer["stdout"]) == ("signalled", 15, "")
        with pytest.raises(Refused):
            holder.step(input=echo, text="late")


@pytest.mark.boundaries
@pytest.mark.parametrize(
    "language, use, first, failing, error",
    [("python", "python.script", "total = 40; print('set')", "1 / 0", "ZeroDivisionError"),
     ("node", "node.script", "let total = 40; console.log('set')", "null.a", "TypeError")],
)  # fmt: skip
def test_cells_share_their_variables(host, language, use, first, failing, error):
    with opened(host, f"interpreter = {language}", "use shell.script", use) as holder:
        assert holder.step(code=first)["stdout"] == "set\n"
        failed = holder.step(code=failing)
        assert failed["end"] == "error" and error in failed["exception"]
        assert holder.step(code="total + 2")["results"] == [(b"value", b"42")]


def test_a_cell_that_outlives_its_time_is_ended_and_the_next_one_runs(host):
    with opened(host, "interpreter = python", "use shell.script", "python.script") as holder:
        assert holder.step(code="while True: pass", time=1)["end"] == "time"
        assert holder.step(code="1 + 1")["results"] == [(b"value", b"2")]


@pytest.mark.parametrize("stream", ["None", "open('/tmp/a', 'w'); sys.stdout.close()", "object()"])
def test_a_cell_may_replace_its_streams(host, stream):
    with opened(host, "interpreter = python", use="python.script") as holder:
        assert holder.step(code=f"import sys; kept = 5; sys.stdout = {stream}")["end"] == "done"
        answer = holder.step(code="sys.stdout = sys.__stdout__; kept")
        assert (answer["end"], answer["results"]) == ("done", [(b"value", b"5")])


def test_many_results_hide_no_traceback(host):
    with opened(host, "interpreter = python", use="python.script") as holder:
        answer = holder.step(code="for number in range(150): display(number)\nraise KeyError('a' * 20_000_000)")
        assert (len(answer["results"]), "limit_events" in answer) == (100, False)
        assert "left out" in answer["note"] and "KeyError" in answer["exception"]
        paired = holder.step(code="type('A', (), {'_repr_html_': lambda self: ('<b>', {})})()")
        assert paired["results"][1] == (b"html", b"<b>")


def test_a_short_read_says_why_it_failed(host):
    with opened(host) as holder:
        assert "No such file" in holder.step(read="/tmp/absent", length=1)["stderr"]


@pytest.mark.parametrize("typed", ["abc", "abc\n"])
def test_the_input_of_a_terminal_can_be_ended(host, typed):
    with opened(host, "terminal = true; step_time = 30s") as holder:
        step = holder.step(command=["cat"], terminal=True, background=True)["number"]
        holder.step(input=step, text=typed, end=True)
        assert holder.wait(step)["end"] == "exited"
