import email
import email.policy
import socket
from contextlib import suppress

import pytest
from aiosmtpd.controller import Controller

import evalflow
from evalflow.cli import execute
from tests.project import evalflow_process, project, stored


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("failed", "FAILED FAILED ERROR"),
        ("changed", "FAILED ERROR PASSED"),
        ("always", "PASSED FAILED FAILED ERROR PASSED PASSED"),
    ],
)
def test_when_a_notice_is_sent(tmp_path, webhook, when, expected):
    top = f"history: history.sqlite\nnotify: [{{url: '{webhook.url}', when: {when}}}]"
    for floor in (0.8, 1, 1, 80, 0.8, 0.8):
        with suppress(evalflow.ConfigError):
            evalflow.run(project(tmp_path, top=top, gate=f"{{metric: accuracy, min: {floor}}}"))
    assert [notice["title"] for notice in webhook.received] == [f"{word}: churn" for word in expected.split()]


def test_a_notice_names_the_failed_gates_and_calls_nobody(tmp_path, webhook):
    gate = "{metric: accuracy, min: 0.88, slices: all, name: '@channel <!here>'}"
    evalflow.run(project(tmp_path, top=f"notify: {webhook.url}", gate=gate))
    (notice,) = webhook.received
    assert notice["type"] == "failure"
    assert "- @\u200bchannel <\u200b!here> (release, candidate, region=eu): " in notice["message"]
    assert "region=us" not in notice["message"]


def test_email(tmp_path):
    class Inbox(list):
        async def handle_DATA(self, _server, _session, envelope):
            self.append(envelope)
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(inbox := Inbox(), hostname="127.0.0.1", port=port, server_hostname="localhost")
    server.start()
    try:
        url = f"mailto://127.0.0.1:{port}?from=evalflow@example.org&to=team@example.org"
        evalflow.run(project(tmp_path, top=f"notify: '{url}'", wrong=10))
    finally:
        server.stop()
    (envelope,) = inbox
    message = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (envelope.rcpt_tos, message["Subject"]) == (["team@example.org"], "FAILED: churn")
    assert "0.75" in message.get_body().get_content()


def test_an_undelivered_notice_is_reported_and_changes_nothing(tmp_path, webhook):
    webhook.status = 500
    top = f"notify: [{{url: 'odd://t0ps3cret', when: always}}, {{url: '{webhook.url}', when: always}}]"
    ended = evalflow_process("run", project(tmp_path, top=top), "-q", "-o", tmp_path / "out")
    assert (ended.returncode, stored(tmp_path / "out")["status"], len(webhook.received)) == (0, "passed", 1)
    assert ended.stderr.count("could not be delivered") == 2
    assert "t0ps3cret" not in ended.stderr
    assert execute(["validate", str(tmp_path / "churn.yaml")]) == 2


def test_a_change_in_which_gates_fail_is_a_change(tmp_path, webhook):
    top = f"history: history.sqlite\nnotify: [{{url: '{webhook.url}', when: changed}}]"
    gates = "{metric: accuracy, min: 0.95}\n      - {metric: accuracy, min: 0.8}"
    sent = []
    for wrong in (4, 5, 10, 11, 4):  # the second gate fails from 9 on
        evalflow.run(project(tmp_path, top=top, gate=gates, wrong=wrong))
        sent.append(len(webhook.received))
    assert sent == [1, 1, 2, 2, 3]
