"""Pi's built-in tools, read as Pi reads their arguments."""

import re
from urllib.parse import unquote, urlsplit

from attrs import evolve

from hookstead import ToolCall
from hookstead.adapters import ToolMap

_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")


class _File(ToolMap):
    def normalize(self, call: ToolCall, cwd: str) -> ToolCall:
        path = call.args.get("path")
        plain = evolve(call, args={"path": _plain_path(path)}) if isinstance(path, str) else call
        return evolve(super().normalize(plain, cwd), args=call.args)


def _plain_path(path: str) -> str:
    """Return the file that Pi would open. It takes `@name` and URLs, but not `~user`."""
    path = _ODD_SPACE.sub(" ", path).removeprefix("@")
    if path.startswith("file://"):  # JavaScript trims a URL, and takes a backslash for a slash.
        url = path.rstrip("".join(map(chr, range(0x21)))).replace("\\", "/")
        return unquote(urlsplit(url).path)
    return f"./{path}" if re.match("~[^/]", path) else path


TOOLS = {
    "bash": ToolMap("shell", args={"timeout": "timeout"}),
    "powershell": ToolMap("shell", args={"timeout": "timeout"}),
    "read": _File("read", path="path", args={"offset": "offset", "limit": "limit"}),
    "write": _File("write", path="path", args={"content": "content"}),
    "edit": _File("edit", path="path", args={"old": "oldText", "new": "newText"}),
    "grep": _File("search", path="path", args={"pattern": "pattern", "glob": "glob"}),
    "find": _File("search", path="path", args={"pattern": "pattern"}),
    "ls": _File("search", path="path"),
    "mcp__*": ToolMap("mcp"),
    "list_mcp_resources": ToolMap("mcp"),
    "list_mcp_resource_templates": ToolMap("mcp"),
    "read_mcp_resource": ToolMap("mcp"),
}
