"""Failures that Carnet expects. Each names its cause and the next step."""


class CarnetError(Exception):
    """A failure, with a `cause` and a `next_step` for people and agents, and a `code` for programs."""

    code = "failed"

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(f"{cause} {next_step}".strip())
        self.cause = cause
        self.next_step = next_step


class BadInput(CarnetError):
    code = "bad_input"


class NotFound(CarnetError):
    code = "not_found"


class NotAllowed(CarnetError):
    code = "not_allowed"


class Conflict(CarnetError):
    """The request is well formed, but the state of things rules it out."""

    code = "conflict"


class TooLarge(CarnetError):
    code = "too_large"


class Unavailable(CarnetError):
    """Something outside Carnet is not ready: a server, a program or a download."""

    code = "unavailable"


class DiskError(CarnetError):
    code = "disk"
