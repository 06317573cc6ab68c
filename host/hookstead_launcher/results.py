"""Reading and replacing the text of a client's tool result, whatever its shape."""

import copy
from collections.abc import Iterator
from typing import Any

# A client may drop a replacement that does not keep its tool's shape, so these strings must stay.
_STRUCTURE = frozenset(
    {"type", "mode", "status", "cellType", "cell_type", "edit_mode", "cell_id", "language"}
    | {"filePath", "notebook_path", "agentId", "agentType", "url", "codeText", "usage"}
    | {"base64", "data", "image_url", "detail", "mimeType", "media_type", "prompt"}
    | {"resolvedModel", "toolsUsed", "toolsUsedLine", "harnessSectionHash", "outputFile"}
    | {"notText", "mediaType", "old_cell_type", "artifactRead", "outputDir", "taskType"}
)
_MAIN = ("stdout", "content", "text", "result", "output")
_RAW_COPY = ("persistedOutputPath", "persistedOutputSize", "rawOutputPath")
# A shell's result often gains new fields, so there we list its text and keep all the rest.
_SHELL_MARKS = frozenset({"stdout", "stderr", "interrupted"})
_SHELL_TEXT = ("stdout", "stderr", "structuredContent")

_Place = tuple[Any, str | int]


def _texts(holder: Any, is_data: bool = False) -> Iterator[_Place]:
    """Inside an MCP tool's own data, a key such as `url` is as much text as any other."""
    is_shell = isinstance(holder, dict) and holder.keys() >= _SHELL_MARKS
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        is_structure = key in _STRUCTURE and (key != "data" or isinstance(value, str))
        is_structure |= is_shell and key not in _SHELL_TEXT
        if (is_structure or key in _RAW_COPY) and not is_data:
            continue
        if isinstance(value, str):
            yield holder, key
        elif isinstance(value, dict | list):
            yield from _texts(value, is_data or key == "structuredContent")


def text_of(result: Any) -> str:
    """Return all the text in a client's tool result, whatever its shape, one string a line."""
    return "\n".join(filter(None, (holder[key] for holder, key in _texts([result]))))


def with_text(result: Any, text: str) -> Any:
    """Return a result of the same shape whose only text is `text`, or `None` if it has no text."""
    root = [copy.deepcopy(result)]
    places = list(_texts(root))
    if not places:
        return None
    for holder, key in places:
        holder[key] = ""
    holder, key = next((place for place in places if place[1] in _MAIN), places[0])
    holder[key] = text or "(empty)"

    for holder in {id(h): h for h, _ in places if isinstance(h, list) and h is not root}.values():
        holder[:] = [item for item in holder if item != ""]
    for blocks in (root[0], root[0].get("content") if isinstance(root[0], dict) else None):
        if isinstance(blocks, list):  # Providers refuse an empty text block.
            blocks[:] = [b for b in blocks if not (isinstance(b, dict) and b.get("text") == "")]
    if isinstance(root[0], dict):
        for key in _RAW_COPY:
            root[0].pop(key, None)
    return root[0]
