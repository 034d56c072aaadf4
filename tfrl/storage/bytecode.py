"""What a function's code does with names, read without running it."""

import dis
import functools
import hashlib
import types
from collections.abc import Iterator
from typing import NamedTuple

_ASSIGNING = ("STORE_ATTR", "STORE_GLOBAL", "STORE_DEREF")
_ALTERING = {
    *("STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR", "append", "appendleft", "extend", "insert"),
    *("pop", "popleft", "remove", "clear", "update", "setdefault", "fill", "shuffle", "copyto"),
}
# What gives another result in each process.
_UNSTEADY = {
    *("time", "time_ns", "monotonic", "perf_counter", "datetime", "now", "getpid", "gethostname"),
    *("id", "next", "uuid1", "uuid4", "urandom", "secrets", "tempfile", "random", "default_rng"),
    *("np_random", "sample", "randint", "uniform", "choice"),
}


class Facts(NamedTuple):
    """Of a function, with those that it defines."""

    digest: str  # Comments, docstrings and line numbers do not change it.
    names: set[str]  # The attributes and globals that it mentions.
    globals: set[str]
    assigned: set[str]
    altered: set[str]  # Named in a statement that changes a collection in place.
    unsteady: set[str]  # Assigned from the clock, from chance, or from their own last value.


@functools.lru_cache(4096)
def facts(code: types.CodeType) -> Facts:
    """Read `code`."""
    found, operations = Facts("", set(code.co_names), set(), set(), set(), set()), []
    for statement in _statements(code):
        read: set[str] = set()
        written: set[str] = set()
        for operation in statement:
            value = operation.argval
            if isinstance(value, types.CodeType):
                value, *inner = facts(value)
                for ours, theirs in zip(found[1:], inner, strict=True):
                    ours.update(theirs)
            elif isinstance(value, frozenset):
                value = sorted(map(repr, value))
            elif isinstance(value, str) and "CONST" not in operation.opname:
                (written if operation.opname.startswith("STORE") else read).add(value)
                if operation.opname in _ASSIGNING:
                    found.assigned.add(value)
                if operation.opname == "LOAD_GLOBAL":
                    found.globals.add(value)
            operations.append((operation.opname, value))
        if not _ALTERING.isdisjoint(read | {operation.opname for operation in statement}):
            found.altered.update(read)
        counts = any(operation.argrepr == "+=" for operation in statement)
        if counts or read & (_UNSTEADY | found.unsteady):
            found.unsteady.update(written)
    return found._replace(digest=hashlib.sha256(repr(operations).encode()).hexdigest()[:16])


def _statements(code: types.CodeType) -> Iterator[list[dis.Instruction]]:
    """A statement ends with the last line that it has reached when it stores or drops a value."""
    statement: list[dis.Instruction] = []
    last_line, is_complete = 0, False
    for operation in dis.get_instructions(code):
        line = (operation.positions and operation.positions.lineno) or last_line
        if is_complete and line > last_line:
            yield statement
            statement, is_complete = [], False
        statement.append(operation)
        last_line = max(last_line, line)
        is_complete |= operation.opname.startswith(("STORE", "POP"))
    yield statement
