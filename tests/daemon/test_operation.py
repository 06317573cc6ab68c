"""Logs, metrics, spans, secrets, the rate limit and retention."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from support.daemon import eventually
from support.rig import Rig, order

SECRETS = {"HOOKSTEAD_TOKEN": "chosen-by-the-owner", "HOOKSTEAD_CENTRAL_TOKEN": "for-the-team"}


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.server.spans += [span for scope in resource.scope_spans for span in scope.spans]
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def collector():
    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        server.spans = []
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def watched(tmp_path_factory, collector):
    """A daemon that has run one turn with a call, and denied one call of a client."""
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
        "OTEL_BSP_SCHEDULE_DELAY": "50",
        "NO_PROXY": "127.0.0.1",
    }
    with Rig(tmp_path_factory.mktemp("watched"), env=env | SECRETS) as rig:
        rig.run(rig.thread(id="first"), order("shout", type="private words"))
        rig.hook("forbidden")
        eventually(lambda: 'answer="deny"' in rig.http.get("/metrics").text)
        rig.first_metrics = rig.http.get("/metrics").text
        yield rig


def test_every_log_line_is_json_and_holds_no_content(watched):
    watched.post("/threads/first/endpoints/tell_log", text="two\nlines")

    assert all({"event", "level", "timestamp"} <= line.keys() for line in watched.lines)
    by_event = {line["event"]: line for line in reversed(watched.lines)}
    assert by_event["listening"]["url"] == watched.url
    assert by_event["turn ended"].items() >= {"thread": "first", "status": "completed"}.items()
    assert by_event["told"].items() >= {"plugin": "parrot", "text": "two\nlines"}.items()
    assert "private words" not in watched.log.read_text()


def test_metrics_count_turns_calls_tokens_and_answers(watched):
    samples = {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(watched.first_metrics)
        for sample in family.samples
    }

    assert samples["hookstead_turns_total", "completed"] == 1
    assert samples["hookstead_tool_calls_total", "success"] == 1
    assert samples["hookstead_tokens_total", "input"] == 3
    assert samples["hookstead_hook_answers_total", "deny", "parrot"] == 1
    assert samples["hookstead_hook_seconds_count", "parrot", "tool.execute.before"] == 2


def test_a_turn_is_a_trace_of_names_without_content(watched, collector):
    def first(name):
        return eventually(lambda: [span for span in collector.spans if span.name == name])[0]

    turn, call, hook = first("turn"), first("execute_tool shout"), first("tool.execute.before")

    assert call.parent_span_id == hook.parent_span_id == turn.span_id
    assert turn.start_time_unix_nano <= call.start_time_unix_nano <= turn.end_time_unix_nano
    assert {each.key: each.value.string_value for each in turn.attributes} == {
        "gen_ai.conversation.id": "first",
        "hookstead.status": "completed",
    }
    assert "private words" not in str(collector.spans)


@pytest.mark.parametrize("name", SECRETS)
def test_no_token_is_in_the_agents_shell(watched, name):
    prompt = order("shell", command="env | grep ^HOOKSTEAD_")
    text = watched.run(watched.thread("default"), prompt, confirm=False)["text"]

    assert watched.token == SECRETS["HOOKSTEAD_TOKEN"]
    assert "HOOKSTEAD_HOME=" in text
    assert SECRETS[name] not in text


def test_the_rate_limit_spares_health_and_hooks(tmp_path):
    with Rig(tmp_path, "[daemon]\nrate_limit = 1") as daemon:
        refusal = eventually(lambda: (r := daemon.http.get("/status")).is_error and r)

        assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "1")
        assert "rate_limit" in refusal.json()["error"]
        assert daemon.http.get("/health").status_code == 200
        assert "Over 1" not in daemon.http.post("/hooks/codex", json={}).raise_for_status().text
        eventually(lambda: daemon.http.get("/status").is_success)


def test_retention_deletes_the_oldest_idle_threads_and_spares_those_with_work(tmp_path):
    def restart(config):
        daemon.kill()
        daemon.configure(f"[daemon]\n{config}")
        daemon.log.write_text("")
        daemon.start()
        eventually(lambda: "retention deleted" in daemon.log.read_text())
        return {thread["id"] for thread in daemon.get("/threads")}

    with Rig(tmp_path) as daemon:
        daemon.run(daemon.thread(id="waiting"), order("risky"))
        effect = {"name": "mark", "args": {"path": "never"}, "delayMs": 3_600_000}
        daemon.post(f"/threads/{daemon.thread(id='scheduled')}/effects", **effect)
        for name in ("oldest", "older", "newest"):
            daemon.post(f"/threads/{daemon.thread(id=name)}/endpoints/flood", size=1_000_000)

        assert restart("retention_mb = 1.8") == {"waiting", "scheduled", "newest"}
        assert restart("retention_days = 1e-9") == {"waiting", "scheduled"}
