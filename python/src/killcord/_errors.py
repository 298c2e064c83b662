from typing import Any, ClassVar


class Refusal(RuntimeError):
    """LangGraph's default retry policy leaves a RuntimeError alone."""

    _opening: ClassVar[str]

    def __init__(self, reason: str, cause: str, rule: str | None = None) -> None:
        super().__init__(reason, cause, rule)
        self.reason = reason
        self.cause = cause
        self.rule = rule

    def __str__(self) -> str:
        return f"{self._opening}: {self.reason}"


class Denied(Refusal):
    """One action was refused and did not run. The run may go on, and the message is written for the model."""

    _opening = "Refused by killcord"


class Unavailable(Denied):
    """The action could not be judged, so it did not run."""

    def __init__(self, reason: str, cause: str = "unavailable", rule: str | None = None) -> None:
        super().__init__(reason, cause, rule)


class Halted(Refusal):
    """The run is over: a latch holds it. `target` is what `killcord reset` must be given to clear that."""

    _opening = "Stopped by killcord"

    def __init__(self, reason: str, cause: str, rule: str | None, level: str, target: str) -> None:
        super().__init__(reason, cause, rule)
        self.args = (reason, cause, rule, level, target)
        self.level = level
        self.target = target


class NotRun(RuntimeError):
    """A tool raises this to say that its call did nothing.

    The call's charge is given back, and an effect may be tried again. The message is written for the model.
    """

    #: When it last ended a call, in the order of requests.
    _ended = 0

    def __init__(self, message: str = "The call did not run.") -> None:
        super().__init__(message)


class Unreachable(Unavailable):
    """No killcord answered."""


class Outage(Unreachable):
    """No killcord answered, for a reason that may pass."""


class TooLarge(Unavailable):
    """A request was not sent."""


class ForcedHalt(BaseException):
    """Ends a loop that catches every `Halted` and tries again. `end_run` turns it back into one."""


for _public in (Denied, Unavailable, Halted, NotRun):
    _public.__module__ = "killcord"


def error_from(failure: dict[str, Any]) -> Exception:
    kind, reason = failure["kind"], failure["reason"]
    if kind == "input":
        return ValueError(reason)
    cause, rule = failure["cause"], failure.get("rule")
    if kind == "halted":
        return Halted(reason, cause, rule, failure["level"], failure["target"])
    return Unavailable(reason, cause, rule) if cause == "unavailable" else Denied(reason, cause, rule)
