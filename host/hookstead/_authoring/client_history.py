"""Where a client keeps its past sessions, and how their calls are read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from attrs import field, frozen, validators

from .._values.errors import InvalidError
from .._values.requests import Payload
from .client_settings import expand_path


@frozen(kw_only=True)
class History:
    """Where a client keeps its past sessions in JSON Lines, for `hookstead replay --history`.

    The payloads that `reader` yields go through the adapter as live ones do. A call with the id,
    name and arguments of an earlier one is a copy, and is left out. Payloads from one line with the
    same call id count as one call. A session starts in the folder of its first payload, so yield a
    `start` first if its first call may be elsewhere.
    """

    folders: Sequence[str]
    """The folders to search, at any depth, for `*.jsonl` and `*.jsonl.zst`. Each starts with `~`,
    `/` or `${VARIABLE:-DEFAULT}`."""
    reader: Callable[[], Callable[[Payload], Iterable[Payload]]] = field(
        validator=validators.is_callable()
    )
    """A factory, such as a class, that is called once for each file. Its result is called with each
    line's object in order, and yields the payloads that the client's hook would have got. If that
    raises, the line is counted as damaged, so a reader need check nothing."""

    def __attrs_post_init__(self) -> None:
        if isinstance(self.folders, str) or not all(
            isinstance(each, str) and each.startswith(("~/", "/", "${")) for each in self.folders
        ):
            raise InvalidError(
                "`folders` takes a list of strings that start with ~/, / or a variable, such as "
                "['~/.acme/sessions']."
            )

    def _paths(self, environ: Mapping[str, str]) -> list[Path]:
        paths = (Path(expand_path(each, environ)).absolute() for each in self.folders)
        return list(dict.fromkeys(paths))
