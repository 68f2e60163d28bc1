"""Runs a session's Python cells in one namespace. The arguments are the modules to import first.

Cells arrive on standard input and results leave on descriptor 3, as link/stepper_link.h describes.
"""

from __future__ import annotations

import _signal  # type: ignore[import]  # `signal` wraps each result in an enum, which takes longer than a small cell
import ast
import base64
import contextlib
import importlib
import importlib.util
import io
import linecache
import os
import select
import sys
import time
import traceback
import types
from typing import Any, Callable

HEADER_SIZE = 9
LONGEST_TRACEBACK = 200_000
FILE_CLOCK = 5  # CLOCK_REALTIME_COARSE, which stamps files
AGAIN = "--again"
OWN_PROCESS = os.getpid()
CELLS = os.fdopen(os.dup(0), "rb")
RESULTS = os.fdopen(os.dup(3), "wb")


def send(kind: bytes, content: str | bytes = b"") -> None:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    # An interrupt must not cut a result in two.
    _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGINT])
    RESULTS.write(b"%s%08x%s" % (kind, len(data), data))
    RESULTS.flush()
    _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [_signal.SIGINT])


def show_figures(*_: Any, **__: Any) -> None:
    plots = sys.modules.get("matplotlib.pyplot")
    for number in plots.get_fignums() if plots else []:
        assert plots
        picture = io.BytesIO()
        try:
            plots.figure(number).savefig(picture, format="png", bbox_inches="tight")
        finally:
            plots.close(number)
        send(b"f", picture.getvalue())


class PlotHook:
    """Makes `plt.show()` give its figures, without importing Matplotlib for cells that do not."""

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != "matplotlib.pyplot":
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        load = spec.loader.exec_module

        def load_and_hook(module: Any) -> None:
            load(module)
            module.show = show_figures

        spec.loader.exec_module = load_and_hook
        return spec


def show(value: Any, text_kind: bytes) -> None:
    send(text_kind, repr(value))
    for form, kind in (("html", b"h"), ("markdown", b"m"), ("svg", b"s"), ("latex", b"l"), ("png", b"p")):
        render = getattr(type(value), f"_repr_{form}_", None)
        content = render(value) if render else None
        if isinstance(content, tuple):
            content = content[0]  # the other member is metadata
        if content:
            send(kind, base64.b64decode(content) if kind == b"p" and isinstance(content, str) else content)


def display(*values: Any) -> None:
    for value in values:
        show(value, b"t")


def run(code: str, name: str, namespace: dict[str, Any]) -> None:
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    tree = compile(code, name, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    assert isinstance(tree, ast.Module)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, name, "exec", dont_inherit=True), namespace)
    if isinstance(last, ast.Expr):
        value = eval(compile(ast.Expression(last.value), name, "eval", dont_inherit=True), namespace)
        if value is not None:
            namespace["_"] = value
            show(value, b"v")


def report(error: BaseException) -> None:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    send(b"e", "".join(traceback.format_exception(type(error), error, frames))[:LONGEST_TRACEBACK])


def flush_streams() -> None:
    # A cell may have closed or replaced any of them.
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            stream.flush()


def answer(code: str, name: str, namespace: dict[str, Any]) -> None:
    works: list[Callable[[], object]] = [lambda: run(code, name, namespace), show_figures, flush_streams]
    for work in works:
        try:
            _signal.signal(_signal.SIGINT, _signal.default_int_handler)
            work()
            _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
        except BaseException as error:
            _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
            if os.getpid() == OWN_PROCESS:
                report(error)
        # A child of `os.fork` must not answer too.
        if os.getpid() != OWN_PROCESS:
            os._exit(0)
    send(b"d")


def set_variables(values: dict[str, str | None]) -> dict[str, str | None]:
    """Gives their earlier values. None stands for one that is not set."""
    before = {name: os.environ.pop(name, None) for name in values}
    os.environ.update({name: value for name, value in values.items() if value is not None})
    return before


def has_library_changed(since: int) -> bool:
    """Installing a package changes the folder that holds it. One that the job can write is no library."""
    folders = [folder for folder in sys.path[1:] if not os.access(folder, os.W_OK)]
    files = [vars(module).get("__file__") for module in list(sys.modules.values()) if isinstance(module, types.ModuleType)]
    for path in filter(None, folders + files):
        with contextlib.suppress(OSError, TypeError):
            if os.stat(path).st_ctime_ns >= since:
                return True
    return False


def main() -> None:
    started, own_command = time.clock_gettime_ns(FILE_CLOCK), [sys.executable, *sys.argv, AGAIN]
    is_again = sys.argv[-1] == AGAIN and bool(sys.argv.pop())
    os.close(3)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
    modules, sys.argv, sys.path[0] = sys.argv[1:], [""], ""
    sys.meta_path.insert(0, PlotHook())
    # A module of its own lets pickle and multiprocessing find what a cell defines.
    own, shared = sys.modules["__main__"], types.ModuleType("__main__")
    sys.modules.update({"_cells": own, "__main__": shared})
    vars(shared)["display"] = display
    failures = []
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:
            failures.append(f"cannot preload {module}: {error}\n")
    # In a prepared sandbox the first cell may come minutes later, and only then are the job's files there.
    if modules and not is_again and select.select([CELLS], [], []) and (failures or has_library_changed(started)):
        os.dup2(CELLS.fileno(), 0)
        os.dup2(RESULTS.fileno(), 3)
        os.execv(own_command[0], own_command)
    number = 0
    while header := CELLS.read(HEADER_SIZE):
        number += 1
        while failures:
            os.write(2, failures.pop(0).encode(errors="replace"))
        code = CELLS.read(int(header[1:], 16)).decode()
        before: dict[str, str | None] = {}
        if header.startswith(b"w"):
            variables, _, code = code.partition("\n")
            before = set_variables(importlib.import_module("json").loads(variables))
        answer(code, f"<cell {number}>", vars(shared))
        set_variables(before)


main()
