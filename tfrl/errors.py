"""Errors that the user can put right."""


class InputError(ValueError):
    """A bad argument, environment, data set or file. Commands print it without a traceback."""


def brief(error: BaseException) -> str:
    """One line about another library's error, to quote in a message of ours."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0][:200]}" if lines else type(error).__name__


def missing_extra(purpose: str, extra: str) -> InputError:
    """The error for a feature whose optional dependencies are not installed."""
    return InputError(
        f'{purpose} needs the {extra} extra: run pip install ".[{extra}]" in the tfrl checkout'
    )
