"""Running one handler: a command, an HTTP request, or a question to a model."""

import asyncio
import json
import re
from pathlib import Path

from hookstead import HooksteadError, process
from hookstead.proxies import proxy_for

from . import _env_file, _model_handlers, _replies
from ._context import NativeContext
from ._hook_files import NativeHandler
from ._matchers import glob_match
from ._replies import HookReply
from ._translation import Json, TranslatedCall

_MAX_OUTPUT = 2_000_000
_TOO_LONG = f"its output is over {_MAX_OUTPUT:,} bytes."


async def run(
    handler: NativeHandler, payload: Json, translated: TranslatedCall | None, ctx: NativeContext
) -> HookReply:
    """Run a handler. If it fails, the reply has a `failure`; nothing is raised."""
    try:
        if handler.fault:
            raise HooksteadError(handler.fault)
        if handler.type == "command":
            return await _command(handler, payload, translated, ctx)
        async with asyncio.timeout(handler.timeout):
            if handler.type == "http":
                body = await _post(handler, payload, ctx)
                return _replies.from_output(handler.label, handler.event, body, translated)
            return await _model_handlers.evaluate(handler, payload, ctx)
    except TimeoutError:
        cause = f'it took over {handler.timeout:g} s. Fix it, or raise its "timeout".'
    except (HooksteadError, OSError) as error:
        cause = str(error)
    return HookReply(hook=handler.label, failure=cause)


async def _command(
    handler: NativeHandler, payload: Json, translated: TranslatedCall | None, ctx: NativeContext
) -> HookReply:
    variables = {**handler.source.variables, "CLAUDE_PROJECT_DIR": str(ctx.root)}
    if handler.event == "SessionStart":
        file = ctx.file(_env_file.SUFFIX)
        file.touch(0o600)
        variables["CLAUDE_ENV_FILE"] = str(file)
    if data := variables.get("CLAUDE_PLUGIN_DATA"):
        Path(data).mkdir(parents=True, exist_ok=True)

    result = await process.run(
        handler.target,
        cwd=ctx.workdir,
        env=ctx.session.environ,
        extra_env=variables,
        stdin=_encoded(payload) + b"\n",
        timeout=handler.timeout,
        merge_stderr=False,
        max_bytes=_MAX_OUTPUT,
    )
    if result.timed_out:
        raise TimeoutError
    if result.truncated and result.status == 0:
        raise HooksteadError(_TOO_LONG)
    # Unlike Claude Code, Codex reads a reply only after status 0.
    stdout = "" if result.status and handler.source.client == "codex" else result.stdout
    return _replies.from_exit(
        handler.label, handler.event, result.status, stdout, result.stderr, translated
    )


def _encoded(payload: Json) -> bytes:
    """Encode as the clients do, with no spaces or escaped letters: some hooks only grep it."""
    text = json.dumps(payload, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")


async def _post(handler: NativeHandler, payload: Json, ctx: NativeContext) -> str:
    import httpx

    urls = handler.source.allowed_urls
    if urls is not None and not any(glob_match(str(url), handler.target) for url in urls):
        raise HooksteadError("its URL is not in allowedHttpHookUrls of the user's settings.")
    headers = {"content-type": "application/json", **_headers(handler, ctx)}
    body, proxy = bytearray(), proxy_for(handler.target)
    try:
        transport = httpx.AsyncHTTPTransport(proxy=proxy)
        async with (
            httpx.AsyncClient(transport=transport, timeout=None) as client,
            client.stream(
                "POST", handler.target, content=_encoded(payload), headers=headers
            ) as response,
        ):
            if not response.is_success:
                raise HooksteadError(f"its server answered with status {response.status_code}.")
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > _MAX_OUTPUT:
                    raise HooksteadError(_TOO_LONG)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        # A bad header raises the last. The text may quote a secret, so omit it.
        raise HooksteadError(f"its request failed ({type(error).__name__}). Check it.") from None
    text = body.decode(errors="replace").strip()
    if text and not text.startswith("{"):
        raise HooksteadError("its server's answer is neither empty nor a JSON object.")
    return text


def _headers(handler: NativeHandler, ctx: NativeContext) -> dict[str, str]:
    """Fill in `$NAME` and `${NAME}`. A variable that the handler does not list is empty."""
    given, allowed = handler.options.get("headers", {}), handler.options.get("allowedEnvVars", [])
    if not isinstance(given, dict) or not isinstance(allowed, list):
        raise HooksteadError('its "headers" must be an object, and "allowedEnvVars" a list.')
    environ = {**ctx.session.environ, **handler.source.variables}
    if (limit := handler.source.header_variables) is not None:
        allowed = [name for name in allowed if name in limit]

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return re.sub(r"[\r\n\0]", "", environ.get(name, "")) if name in allowed else ""

    return {
        name.lower(): re.sub(r"\$\{(\w+)\}|\$(\w+)", value, str(text)).strip()
        for name, text in given.items()
    }
