"""What a function's code does with names, read without running it."""

import contextlib
import dis
import functools
import hashlib
import types
from collections.abc import Iterator
from typing import NamedTuple

_ASSIGNING = ("STORE_ATTR", "STORE_GLOBAL", "STORE_DEREF")
_ALTER_THEIR_OWNER = {
    *("STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR", "append", "appendleft", "extend", "insert"),
    *("add", "discard", "pop", "popleft", "remove", "clear", "update", "setdefault", "fill"),
}
_ALTER_AN_ARGUMENT = {"shuffle", "copyto", "heappush"}


class Statement(NamedTuple):
    """The variables and attributes of one statement, by their bare names."""

    read: set[str]
    written: set[str]
    assigned: set[str]  # Those written that outlive the call.
    altered: set[str]  # Collections that it changes in place.
    is_alias: bool  # It only gives something another name.
    is_increment: bool


class Facts(NamedTuple):
    """Of a function, with those that it defines."""

    digest: str  # Comments, docstrings and line numbers do not change it.
    names: set[str]  # The attributes and globals that it mentions.
    globals: set[str]
    statements: list[Statement]

    @property
    def altered(self) -> set[str]:
        """The collections that it changes in place, also under another name."""
        found = {name for statement in self.statements for name in statement.altered}
        for statement in reversed(self.statements):
            if statement.is_alias and statement.written & found:
                found |= statement.read
        return found


@functools.lru_cache(4096)
def facts(code: types.CodeType) -> Facts:
    """Read `code`."""
    names, used = set(code.co_names), set[str]()
    statements: list[Statement] = []
    operations: list[tuple[str, object]] = []
    for instructions in _statements(code):
        statements.append(_summary(instructions, code))
        for each in instructions:
            value = each.argval
            if isinstance(value, types.CodeType):
                inner = facts(value)
                names, used = names | inner.names, used | inner.globals
                statements[-1].read.update(inner.names)
                statements, value = [*inner.statements, *statements], inner.digest
            elif isinstance(value, frozenset):
                value = sorted(map(repr, value))
            elif each.opname == "LOAD_GLOBAL":
                used.add(value)
            operations.append((each.opname, value))
    digest = hashlib.sha256(repr(operations).encode()).hexdigest()[:16]
    return Facts(digest, names, used, statements)


def enclosed(function: types.FunctionType) -> dict[str, object]:
    """The variables that it closes over."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The cell is still empty.
            found[name] = cell.cell_contents
    return found


def _summary(instructions: list[dis.Instruction], code: types.CodeType) -> Statement:
    named = [x for x in instructions if isinstance(x.argval, str) and "CONST" not in x.opname]
    loads = [x for x in named if not x.opname.startswith("STORE")]
    read, written = {x.argval for x in loads}, {x.argval for x in named if x not in loads}
    # The owner of a method or of a subscript begins where that expression does.
    altering = [x for x in instructions if x.opname in _ALTER_THEIR_OWNER]
    altering += [x for x in loads if x.argval in _ALTER_THEIR_OWNER]
    altered = {x.argval for x in loads if _start(x) in map(_start, altering)}
    constants = [code.co_consts[x.arg or 0] for x in instructions if x.opcode in dis.hasconst]
    if read & _ALTER_AN_ARGUMENT or any(isinstance(c, tuple) and "out" in c for c in constants):
        altered |= read
    return Statement(
        read,
        written,
        {x.argval for x in named if x.opname in _ASSIGNING},
        altered,
        all(x.opname.startswith(("LOAD", "STORE", "RESUME", "COPY_FREE")) for x in instructions),
        any(x.argrepr == "+=" for x in instructions),
    )


def _start(instruction: dis.Instruction) -> object:
    return instruction.positions and (
        instruction.positions.lineno,
        instruction.positions.col_offset,
    )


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
