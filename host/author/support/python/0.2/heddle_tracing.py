"""Tells the host which of the author's code runs. `heddle policy build` rewrites this file."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType

from wit_world.imports import host

# Loads all of the author's modules, so that their lines can be listed below.
import policy  # noqa: F401

# Where componentize-py mounts the project's folder.
PROJECT = "/0/"
TOOL = sys.monitoring.COVERAGE_ID
EVENTS = sys.monitoring.events


def is_authors(path: str) -> bool:
    return path.startswith(PROJECT) and not path.startswith(f"{PROJECT}generated/")


def function_lines(code: CodeType) -> set[int]:
    """The lines inside functions. All others have run during the build."""
    lines: set[int] = set()
    if code.co_flags & inspect.CO_OPTIMIZED and code.co_name != "__annotate__":
        lines = {line for _, _, line in code.co_lines() if line and line != code.co_firstlineno}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            lines |= function_lines(constant)
    return lines


def lines_by_file() -> dict[str, set[int]]:
    files = {}
    for module in list(sys.modules.values()):
        loader = getattr(module, "__loader__", None)
        if isinstance(loader, SourceFileLoader) and is_authors(loader.path):
            code = loader.get_code(loader.name)
            files[loader.path] = function_lines(code) if code else set()
    return files


# This runs during the build, while the sources can still be read.
LINES = lines_by_file()
reached: dict[str, set[int]] = {path: set() for path in LINES}


def is_named(code: CodeType) -> bool:
    """A lambda, a generator expression or a library's function counts towards its caller."""
    return code.co_filename in LINES and not code.co_name.startswith("<")


def enter(code: CodeType) -> None:
    file = code.co_filename.removeprefix(PROJECT)
    host.enter(f"{code.co_qualname} ({file}:{code.co_firstlineno})")


def on_start(code: CodeType, _offset: int) -> object:
    if not is_named(code):
        return sys.monitoring.DISABLE
    enter(code)
    return None


def on_return(code: CodeType, _offset: int, _value: object) -> object:
    if not is_named(code):
        return sys.monitoring.DISABLE
    caller: FrameType | None = sys._getframe(1).f_back
    while caller and not is_named(caller.f_code):
        caller = caller.f_back
    if caller:
        enter(caller.f_code)
    return None


def on_line(code: CodeType, line: int) -> object:
    if code.co_filename in reached:
        reached[code.co_filename].add(line)
    return sys.monitoring.DISABLE


@contextmanager
def traced() -> Iterator[None]:
    mode = host.tracing()
    if mode == host.TraceMode.FUNCTIONS:
        watch(
            {
                EVENTS.PY_START: on_start,
                EVENTS.PY_RESUME: on_start,
                EVENTS.PY_RETURN: on_return,
                EVENTS.PY_YIELD: on_return,
            }
        )
    elif mode == host.TraceMode.LINES:
        watch({EVENTS.LINE: on_line})
    try:
        yield
    finally:
        if mode == host.TraceMode.LINES:
            for path, lines in LINES.items():
                report = [host.Line(line, line in reached[path]) for line in sorted(lines)]
                host.cover(path.removeprefix(PROJECT), report)


def watch(callbacks: dict[int, Callable[..., object]]) -> None:
    sys.monitoring.use_tool_id(TOOL, "heddle")
    for event, callback in callbacks.items():
        sys.monitoring.register_callback(TOOL, event, callback)
    sys.monitoring.set_events(TOOL, sum(callbacks))
