import os

from ._place import Place
from ._plain import rough_or_none
from ._step import LARGEST_STATE, flow_of


class Span:
    """A piece of work that does not pass the gate. `Run.span` makes it."""

    #: What it came to, for capture.
    output: object = None


class OpenSpan(Span):
    def __init__(self, place: Place, kind: str, name: str, given: object) -> None:
        self.id = f"py-{os.urandom(6).hex()}"
        self._session = place.session
        self._kind = kind
        where = {"parent": place.parent, "node": place.node}
        self._session.tell(
            {"op": "begin", "span": self.id, "kind": kind, "name": str(name), "input": self._captured(given), **where}
        )

    def _captured(self, value: object) -> object:
        return rough_or_none(value, LARGEST_STATE) if self._session.facts.get("captures") else None

    def end(self, error: BaseException | None) -> None:
        failed = isinstance(error, Exception) and not flow_of(error)
        status = "error" if failed else "ok" if error is None or flow_of(error) else "unknown"
        output = self._captured(str(error) if failed else self.output)
        self._session.tell({"op": "finish", "span": self.id, "kind": self._kind, "status": status, "output": output})
