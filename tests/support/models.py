"""The one scripted part of the tests: the model."""

from hookstead import Model, ModelError, ModelReply, ToolCall


def calls(*named, text=""):
    """A reply that proposes calls, each given as `(name, args)`."""
    return ModelReply(text, [ToolCall("", name, args) for name, args in named])


class Script(Model):
    """Plays its replies in order: texts, replies, errors, or async functions of the request."""

    def __init__(self, *replies):
        self.replies = list(replies)
        self.requests = []

    async def complete(self, request):
        self.requests.append(request)
        if not self.replies:
            raise ModelError("The script has no more replies.")
        reply = self.replies.pop(0)
        if callable(reply):
            reply = await reply(request)
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, str):
            request.on_text(reply)
            return ModelReply(reply)
        return reply

    @property
    def results(self):
        """The tool results in the last request, as the model read them."""
        return [message.content for message in self.requests[-1].messages if message.role == "tool"]
