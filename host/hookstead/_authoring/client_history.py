"""Where a client keeps its past sessions, and how their calls are read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from attrs import field, frozen, validators

from .._values.errors import InvalidError
from .._values.requests import Payload
from .client_settings import expanded


@frozen(kw_only=True)
class History:
    """A client's transcripts in JSON Lines, for `hookstead replay --history`."""

    folders: Sequence[str]
    """Searched at any depth for `*.jsonl` and `*.jsonl.zst`. Each starts with `~`, `/` or
    `${VARIABLE:-DEFAULT}`."""
    reader: Callable[[], Callable[[Payload], Iterable[Payload]]] = field(
        validator=validators.is_callable()
    )
    """Is called once for each file. What it returns is given each line's object in order, and
    yields the payloads that the client's hook would have got. If that raises, the line is damaged.
    """

    def __attrs_post_init__(self) -> None:
        if isinstance(self.folders, str) or not all(
            isinstance(each, str) and each.startswith(("~/", "/", "${")) for each in self.folders
        ):
            raise InvalidError(
                "`folders` takes a list of strings that start with ~/, / or a variable, such as "
                "['~/.acme/sessions']."
            )

    def _paths(self, environ: Mapping[str, str]) -> list[Path]:
        return [*{Path(expanded(each, environ)).absolute(): None for each in self.folders}]
