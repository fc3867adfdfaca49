"""One tree of errors for the library, the service, the client and the command line."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any, ClassVar


class OpgoldenError(Exception):
    """`code` is stable, `field` says where, and `detail` names the rule, what came and what would do."""

    status: ClassVar[int] = 500

    def __init__(self, code: str, field: str | None, detail: str) -> None:
        super().__init__(code, field, detail)
        self.code = code
        # Both may quote the caller, whose text has no bound and may hold lone surrogates.
        self.field = field and _shortened(field, 120)
        self.detail = _shortened(detail, 600)

    def __str__(self) -> str:
        return f"{self.field}: {self.detail}" if self.field else self.detail


class UnreadableInput(OpgoldenError, ValueError):
    status = 400


class Unauthorized(OpgoldenError):
    status = 401


class NotFound(OpgoldenError, LookupError):
    status = 404


class NotAcceptable(OpgoldenError):
    status = 406


class TimedOut(OpgoldenError):
    status = 408


class TooLarge(OpgoldenError, ValueError):
    status = 413


class UnsupportedMediaType(OpgoldenError):
    status = 415


class InvalidInput(OpgoldenError, ValueError):
    status = 422


class Unavailable(OpgoldenError):
    """The service is busy, stopping or out of reach; the same request may work later."""

    status = 503
    retry_after: float = 0  # the seconds that the service asked us to wait


def _shortened(text: str, limit: int) -> str:
    text = text if len(text) <= limit else text[: limit - 3] + "..."
    return text.encode(errors="backslashreplace").decode()


def printable(text: str) -> str:
    """With control characters spelled out, so that a caller's text cannot drive a terminal."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def shown(value: object) -> str:
    """A caller's value, short enough to quote in a message."""
    import reprlib

    quoter = reprlib.Repr()
    quoter.maxstring = quoter.maxother = 60
    quoter.maxlist = quoter.maxtuple = 9
    quoter.maxlevel = 2
    return quoter.repr(value)


def one_of(choices: Iterable[object], joint: str = "or") -> str:
    *others, last = [str(choice) for choice in choices] or ["none"]
    return f"{', '.join(others)} {joint} {last}" if others else last


def did_you_mean(name: str, known: Iterable[str]) -> str:
    near = get_close_matches(name[:80].lower(), list(known), n=3)
    return f"; did you mean {one_of(near)}?" if near else ""


def first_complaint(error: Any, prefix: Sequence[str] = (), known: Iterable[str] = ()) -> InvalidInput:
    """The first problem in a pydantic ValidationError. `known` lists the keys to suggest for an unknown one."""
    problem = error.errors(include_url=False)[0]
    field = ".".join(str(part) for part in (*prefix, *problem["loc"])) or None
    if problem["type"] == "extra_forbidden":
        choices = list(known)
        return InvalidInput("unknown_key", field, "is not a known key" + (f"; use {one_of(choices)}" * bool(choices)))
    if problem["type"] == "missing":
        return InvalidInput("missing_key", field, "is required and has no default")
    rule = problem["msg"].removeprefix("Value error, ").replace("Input should", "must", 1)
    return InvalidInput("invalid_value", field, f"{rule}; got {shown(problem['input'])}")
