"""The two ways to reach a person. Each passes text as text, never as code or markup."""

import asyncio
import html
import sys
from urllib.parse import urlsplit

from hookstead import HooksteadError, Session
from hookstead.process import StartError, run
from hookstead.proxies import proxy_for

from ._notification import Notification
from ._settings import Settings

DESKTOP_PROGRAM = "osascript" if sys.platform == "darwin" else "notify-send"

_APPLESCRIPT = """on run argv
display notification (item 2 of argv) with title (item 1 of argv)
end run"""


async def send_to_desktop(notification: Notification, session: Session, settings: Settings) -> None:
    if sys.platform == "darwin":
        command = ["osascript", "-e", _APPLESCRIPT, "--", notification.title, notification.detail]
    else:
        # In the body, notify-send reads backslash escapes and the desktop reads markup.
        body = html.escape(notification.detail, quote=False).replace("\\", "\\\\")
        command = ["notify-send", "--app-name=hookstead", "--", notification.title, body]

    advice = "Fix that, or set desktop = false in [plugins.notify]."
    try:
        finished = await run(command, cwd="/", env=session.environ, timeout=settings.time_limit)
    except StartError as error:
        raise HooksteadError(f"{error} {advice}") from None
    if not finished.ok:
        raise HooksteadError(f"{command[0]} could not reach the desktop. {advice}")


async def send_to_webhook(notification: Notification, session: Session, settings: Settings) -> None:
    import httpx

    url = settings.webhook or ""
    payload = {
        # Chat services show `text`, and would read <!channel> in it as a mention.
        "text": html.escape(f"{notification.title}\n{notification.detail}".strip(), quote=False),
        "event": notification.event,
        "status": notification.status,
        "approval": notification.approval,
        "thread": session.id,
        "runtime": session.runtime,
    }
    proxy = proxy_for(url)
    try:
        # Loading the certificates is slow enough to keep off the loop.
        transport = await asyncio.to_thread(httpx.AsyncHTTPTransport, proxy=proxy)
        async with (
            httpx.AsyncClient(transport=transport, timeout=None) as client,
            asyncio.timeout(settings.time_limit),
            client.stream("POST", url, json=payload) as response,  # The body is never read.
        ):
            if response.is_success:
                return
            cause = f"answered {response.status_code}"
    except TimeoutError:
        cause = f"did not answer within {settings.time_limit:g} s"
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        cause = f"could not be reached ({type(error).__name__})"
    raise HooksteadError(
        f"The webhook at {urlsplit(url).hostname} {cause}. Check webhook in [plugins.notify]."
    )
