"""The command line in this process, where a test has no need to pay for a new one."""

import inspect
import io
import json

from hookstead._cli import parser
from hookstead._cli.console import Console


async def cli(*arguments):
    """Return all that a command prints. An error for the user is raised."""
    args, output = parser().parse_args(map(str, arguments)), io.StringIO()
    status = args.command(args, Console(output, output))
    assert not (await status if inspect.iscoroutine(status) else status), output.getvalue()
    return output.getvalue()


async def logged(*arguments):
    lines = (await cli("log", "--json", *arguments)).splitlines()
    return [json.loads(line) for line in lines if line.startswith("{")]
