"""An app in each real framework, behind one interface, with a scripted model.

Each other module here is named for an integration, and has a subclass of `App` called `Example`.
"""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections import deque
from uuid import uuid4

import attrs

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))

# Each scripted model has this name, and reports these counts for a call in its framework's way.
MODEL, READ, WRITTEN, CACHED = "tiny", 100, 7, 60


def app_in(name):
    return importlib.import_module(f"{__name__}.{name}").Example


@attrs.frozen
class Call:
    name: str
    args: dict
    id: str = attrs.field(factory=lambda: f"call_{uuid4().hex[:12]}")


def shell(command):
    return Call("shell", {"command": command})


@attrs.frozen
class Request:
    """What the model was given. `"words" in request` searches all of it."""

    text: str
    tools: list

    def __contains__(self, words):
        return words in self.text


class Script:
    """Answers with each reply in turn, and with "Done." once there are none left."""

    def __init__(self):
        self.requests, self._replies = [], deque()

    def play(self, *replies):
        """Queue replies: each is a text, a `Call`, a list of parallel calls, or an exception."""
        self._replies.extend([each] if isinstance(each, Call) else each for each in replies)

    def answer(self, text, tools):
        """For an app's model: take all of a request's text and its tools' names, and reply."""
        self.requests.append(Request(text, list(tools)))
        reply = self._replies.popleft() if self._replies else "Done."
        if isinstance(reply, Exception):
            raise reply
        return reply

    def saw(self, words):
        return any(words in request for request in self.requests)


@attrs.frozen
class Outcome:
    """How a run ended."""

    text: str = ""
    """The answer, or the reason why there is none."""
    questions: list = attrs.field(factory=list)
    """For each call that has paused, all the text that the app can show to a person."""
    state: object = None
    """What `App.resume` needs."""


class App(ABC):
    """An agent with some plain functions as its tools, and a conversation for each session id.

    Args:
        can_pause: If false, it lacks what the framework needs to pause for a person.
        options: For the integration.
    """

    framework = None
    """The integration's `Framework`."""
    modes = ("async", "sync", "stream")

    def __init__(self, script, tools, /, *, can_pause=True, **options):
        self.script, self.tools, self.can_pause, self.options = script, tools, can_pause, options

    @staticmethod
    @abstractmethod
    def result_with(text, image):
        """Return what a tool of this framework returns for a text and a `hookstead.Image`."""

    @abstractmethod
    def run(self, prompt="Go.", *, session="one", mode="async"):
        """Run a turn after the session's earlier ones, and return its `Outcome`. This blocks."""

    @abstractmethod
    def resume(self, outcome, approved, reason=""):
        """Answer all the questions of a run that has paused, and return the next `Outcome`."""
