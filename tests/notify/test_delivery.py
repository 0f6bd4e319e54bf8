"""Each channel is told what it has not heard, whatever happens to it or to dedrift."""

import hashlib
import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from requests.adapters import HTTPAdapter

from tests.conftest import Receiver
from tests.histories import HOOK, check, configure, events, feed, onboard, refuses, sql

PAGERDUTY = "pagerduty://integration@key"


@pytest.fixture(autouse=True)
def broken(dedrift):
    onboard(dedrift)
    feed(dedrift, [9, 10, 11], refuses("faq-1"))


@pytest.fixture
def pager(dedrift, webhook, monkeypatch):
    """Every request goes to the loopback server, whichever service it is meant for."""
    send = HTTPAdapter.send

    def redirected(self, request, **options):
        request.url = f"http://127.0.0.1:{webhook.server_port}"
        return send(self, request, **{**options, "proxies": {}})

    monkeypatch.setattr(HTTPAdapter, "send", redirected)
    configure("[notify]\napprise_env = ['PAGER']")


def recover(dedrift):
    feed(dedrift, range(12, 18))
    check(dedrift)


def refuse(monkeypatch, status_of):
    def do_post(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        status = status_of(body := json.loads(raw))
        self.server.messages += [body] * (status == 200)
        self.send_response(status)
        self.end_headers()

    monkeypatch.setattr(Receiver, "do_POST", do_post)


def queue_long_page(target):
    told = {"event": "opened", "title": "t", "text": "長" * 50_000, "id": "1"}
    told["incident"] = {"id": "INC-9", "state": "open", "canaries": ["x" * 40] * 1500}
    sql(f"INSERT INTO outbox (target, body) VALUES ('{target}', '{json.dumps(told)}')")


@pytest.mark.parametrize("status", [400, 422, 500])
def test_a_refused_closing_blocks_nothing_and_is_given_up(dedrift, webhook, monkeypatch, status):
    configure(HOOK)
    refuse(monkeypatch, lambda body: status if body["event"] == "resolved" else 200)
    check(dedrift, code=2)
    recover(dedrift)
    feed(dedrift, range(18, 21), refuses("orders-1"))
    errors = [dedrift("check", code=2).err for _ in range(6)]
    assert events(webhook) == ["opened", "opened"]
    assert ("given up" in errors[4], errors[5]) == (True, "")


def test_an_open_page_is_never_given_up(dedrift, webhook):
    configure(HOOK)
    webhook.status = 400
    for _ in range(6):
        check(dedrift, code=2)
    webhook.status = 200
    check(dedrift, code=2)
    assert events(webhook) == ["opened"]


@pytest.mark.parametrize(
    ("before", "pages"),
    [("", 1), (HOOK.replace("HOOK", "UNSET"), 1), (HOOK.replace("HOOK", "SAME"), 1), (HOOK, 2)],
    ids=["added", "corrected", "renamed", "new URL"],
)
def test_a_changed_channel_hears_of_the_page_once(dedrift, webhook, monkeypatch, before, pages):
    url = f"http://127.0.0.1:{webhook.server_port}/other-s3cret"
    monkeypatch.setenv("SAME", url)
    configure(before)
    check(dedrift, code=2)
    monkeypatch.setenv("HOOK", url)
    configure(HOOK)
    check(dedrift, code=2)
    check(dedrift, code=2)
    recover(dedrift)
    assert events(webhook) == ["opened"] * pages + ["resolved"]
    assert b"s3cret" not in Path(".dedrift/state.db").read_bytes()


def test_a_channel_that_returns_hears_what_closed(dedrift, webhook):
    configure(HOOK)
    check(dedrift, code=2)
    configure("")
    recover(dedrift)
    configure(HOOK)
    check(dedrift)
    assert events(webhook) == ["opened", "resolved"]


@pytest.mark.parametrize("most", [28_000, 1500])
def test_a_webhook_gets_a_body_that_it_can_take(dedrift, webhook, monkeypatch, most):
    configure(HOOK)
    refuse(monkeypatch, lambda body: 413 if len(json.dumps(body)) > most else 200)
    queue_long_page("webhook:HOOK")
    check(dedrift, code=2)
    assert [message["incident"]["id"] for message in webhook.messages] == ["INC-9", "INC-1"]
    assert len(webhook.messages[0]["text"]) <= 2000


@pytest.mark.usefixtures("pager")
@pytest.mark.parametrize(
    ("url", "most"),
    [
        (PAGERDUTY, 1024),
        (f"discord://{'1' * 18}/{'a' * 64}", 2000),
        ("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ?blocks=yes", 3000),
        ("opsgenie://key", 15_000),
    ],
)
def test_apprise_keeps_to_each_limit(dedrift, webhook, monkeypatch, url, most):
    monkeypatch.setenv("PAGER", url)
    queue_long_page("apprise:PAGER")
    check(dedrift, code=2)
    assert 0 < json.dumps(webhook.messages[0], ensure_ascii=False).count("長") <= most


@pytest.mark.usefixtures("pager")
def test_a_project_keeps_its_own_alert_even_when_renamed(dedrift, webhook, monkeypatch):
    monkeypatch.setenv("PAGER", PAGERDUTY)
    shutil.copytree(".dedrift", "twin/.dedrift")
    shutil.copy("dedrift.toml", "twin")
    check(dedrift, code=2)
    dedrift("check", "--project", "twin", code=2)
    configure("[project]\nname = 'new'\n[notify]\napprise_env = ['PAGER']")
    recover(dedrift)
    own, twins, closed = (message["dedup_key"] for message in webhook.messages)
    assert closed == own != twins


@pytest.mark.usefixtures("pager")
def test_an_alert_of_an_older_format_is_closed_by_its_old_key(dedrift, webhook, monkeypatch):
    monkeypatch.setenv("PAGER", PAGERDUTY)
    check(dedrift, code=2)
    sql("DELETE FROM meta WHERE key = 'page book'")
    recover(dedrift)
    (closing,) = webhook.messages[1:]
    assert closing["dedup_key"] == hashlib.sha256(b"dedrift, my-agent: INC-1").hexdigest()


@pytest.mark.parametrize("text", [HOOK + "[oops", HOOK + "typo = 1", "[notify]\nwebhok = 'HOOK'"])
def test_a_broken_config_pages_once(dedrift, webhook, text):
    configure(HOOK)
    if "webhok" in text:
        check(dedrift, code=2)
    configure(text)
    for command in ("check", "monitor"):
        dedrift(command, code=1)
    configure(HOOK)
    check(dedrift, code=2)
    told = [m["event"] for m in webhook.messages if m["title"].endswith("failed check")]
    assert told == ["missing", "resolved"]


def test_a_full_disk_pages_once(dedrift, webhook):
    configure(HOOK)
    for _ in range(2):
        ran = subprocess.run(
            [sys.executable, "-c", "from dedrift.cli import main; main()", "check"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
            capture_output=True,
            check=False,
        )
        assert ran.returncode == 1
    check(dedrift, code=2)
    assert events(webhook) == ["missing", "opened", "resolved"]


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_text("")])
def test_a_config_that_is_lost_removes_no_channel(dedrift, webhook, lose):
    configure(HOOK)
    check(dedrift, code=2)
    lose(Path("dedrift.toml"))
    recover(dedrift)
    assert events(webhook) == ["opened", "resolved"]


def test_a_broken_config_is_one_alert_on_any_host(dedrift, webhook, monkeypatch):
    configure(HOOK)
    check(dedrift, code=2)
    configure("[[[")
    for host in "pod-1", "pod-2":
        monkeypatch.setattr("socket.gethostname", lambda host=host: host)
        dedrift("check", code=1)
        next(Path(".dedrift").glob("paged.*")).unlink()
    _, first, second = webhook.messages
    assert first["key"] == second["key"]
