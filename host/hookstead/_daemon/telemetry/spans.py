"""OpenTelemetry spans for turns, tool calls and hook points. They hold names, never content."""

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from ... import events
from ..._values.bounded import BoundedDict
from ..._values.events import Event

_MAX_OPEN = 20_000
"""A client may never say that a call or a turn has ended."""


class Spans:
    """A listener that turns events into spans."""

    def __init__(self) -> None:
        self.provider = TracerProvider(resource=Resource.create({"service.name": "hookstead"}))
        self.provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self.provider.get_tracer("hookstead")
        self._open: BoundedDict[tuple[str, str], trace.Span] = BoundedDict(
            _MAX_OPEN, lambda span: span.end()
        )
        """By thread and call id; a turn's is under an empty one."""

    def __call__(self, event: Event) -> None:
        now = int(event.timestamp * 1e9)
        if event.read(events.TURN_STARTED):
            self._start(event.thread, "", "turn", now)
        elif started := event.read(events.TOOL_STARTED):
            self._start(event.thread, started["callId"], f"execute_tool {started['name']}", now)
        elif ended := event.read(events.TOOL_ENDED):
            self._end(event.thread, ended["callId"], ended["status"], now)
        elif turn := event.read(events.TURN_ENDED):
            self._end(event.thread, "", turn["status"], now)
        elif hooks := event.read(events.HOOK_ENDED):
            span = self._start(event.thread, "hook", hooks["point"], now - int(hooks["ms"] * 1e6))
            answers = [f"{answer['plugin']}: {answer['answer']}" for answer in hooks["answers"]]
            span.set_attribute("hookstead.answers", answers)
            self._open.pop((event.thread, "hook")).end(now)

    def _start(self, thread: str, key: str, name: str, time: int) -> trace.Span:
        turn = self._open.get((thread, "")) if key else None
        context = trace.set_span_in_context(turn) if turn else None
        attributes = {"gen_ai.conversation.id": thread}
        span = self._tracer.start_span(name, context, attributes=attributes, start_time=time)
        self._open[thread, key] = span
        return span

    def _end(self, thread: str, key: str, status: str, time: int) -> None:
        if span := self._open.pop((thread, key), None):
            span.set_attribute("hookstead.status", status)
            if status in ("error", "failed"):
                span.set_status(trace.StatusCode.ERROR)
            span.end(time)
