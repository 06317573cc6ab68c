"""`hookstead serve`, `stop` and `dashboard`."""

import contextlib
import gc
import os
import posix
import signal
import sys
import threading
import time
from argparse import SUPPRESS, Namespace
from collections.abc import Iterator

from hookstead_launcher.starting import is_running, running_daemon

from ..._clients.install import HTTP_HOOKS_PYTHON
from ..._plugins.config import DaemonOptions, default_home
from ..._values.errors import HooksteadError
from ..arguments import Commands, add_command
from ..console import Console
from ..journal import own_options

_EXIT_SECONDS = 3


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "serve", serve)
    parser.add_argument("--port", type=int, help="0 takes any free one")
    parser.add_argument("--detached", action="store_true", help=SUPPRESS)
    add_command(commands, "stop", stop)
    parser = add_command(commands, "dashboard", dashboard)
    parser.add_argument("--no-browser", action="store_true", help="only print the link")


def serve(args: Namespace, console: Console) -> None:
    """Run the daemon, in the foreground.

    At SIGTERM or SIGINT it takes no new work, and gives the work in flight `drain` seconds to end.
    A second signal ends that wait. If HOOKSTEAD_TOKEN is set, it is the owner's token.

    This process stays through an upgrade, so a supervisor sees no restart. It ends if the daemon
    crashes or freezes, and the new daemon goes on in the background. So in a container, run it
    under an init process.
    """
    import resource

    with _exempt_from_gc():
        from ..._daemon.lifecycle.server import Server

    # Each connection is a descriptor, and the usual soft limit is a thousand.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))

    home = default_home()
    os.environ["HOOKSTEAD_HOME"] = str(home)
    server = Server(home, args.port, detached=args.detached, debug=args.debug)
    status = 1
    try:
        server.run(own_options())
        status = 0
    except HooksteadError as error:
        server.report_failure(error)
        raise
    finally:
        # Python waits for every plugin's thread before it exits, and the lock is held until then.
        last_resort = threading.Timer(_EXIT_SECONDS, posix._exit, [status])
        last_resort.daemon = True
        last_resort.start()
    if server.was_replaced and server.is_first and not args.detached:
        code = "import sys; from hookstead_launcher.starting import stand_in; stand_in(sys.argv[1])"
        os.execv(sys.executable, [sys.executable, "-P", "-c", code, str(home)])


@contextlib.contextmanager
def _exempt_from_gc() -> Iterator[None]:
    """Pause garbage collection in the block, then leave all objects so far out of later ones."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def stop(args: Namespace, console: Console) -> None:
    """End this home's daemon.

    Turns in flight get `drain` seconds to end. The rest resume at its next start.
    """
    home = default_home()
    if not is_running(home):
        console.print("No daemon runs.")
        return
    drain = DaemonOptions().drain
    with contextlib.suppress(HooksteadError):  # A broken config must not keep the daemon alive.
        drain = own_options().daemon.drain

    signalled, started, is_slow = set(), time.monotonic(), False
    deadline = started + drain + 15
    while is_running(home):
        if not is_slow and time.monotonic() > started + 2:
            is_slow = True
            console.note(f"Waiting up to {drain:g} s for the calls and turns in flight.")
        daemon, is_late = running_daemon(home), time.monotonic() > deadline
        if daemon and (is_late or daemon["pid"] not in signalled):
            signalled.add(daemon["pid"])
            with contextlib.suppress(ProcessLookupError):
                os.kill(daemon["pid"], signal.SIGKILL if is_late else signal.SIGTERM)
                os.kill(daemon["pid"], signal.SIGCONT)  # It may have been suspended.
        if time.monotonic() > deadline + 5:
            raise HooksteadError(
                f"A process still holds {home / 'run' / 'daemon.lock'}. End it by hand."
            )
        time.sleep(0.03)
    console.print("The daemon has stopped.")
    if (home / HTTP_HOOKS_PYTHON).exists():
        console.warn(
            "If a client is installed with --http, it lets every call run until a new session "
            "starts the daemon again."
        )


def dashboard(args: Namespace, console: Console) -> None:
    """Open the dashboard in a browser.

    The daemon is started if need be.
    """
    import webbrowser

    from ..._daemon.sign_ins import ticket
    from ..home import ensure_daemon

    daemon = ensure_daemon()
    link = f"{daemon['url']}/#token={ticket(daemon['token'])}"
    console.print(link)
    console.note("This link signs one browser in, within two minutes.", "dim")
    if not args.no_browser:
        webbrowser.open(link)
