import json
import os
import socket
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from xml.etree import ElementTree

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from dedrift.notify import channels
from tests.histories import (
    ANYTIME,
    CANARIES,
    HOOK,
    MODES,
    OUTAGE,
    REFUSAL,
    check,
    configure,
    events,
    feed,
    on,
    onboard,
    refuses,
    sql,
)

HOSTILE = '<b>x</b> [red]*y*|`z`\n\x1b[2J"@here"\\'


@pytest.fixture
def broken(dedrift):
    onboard(dedrift)
    feed(dedrift, [9, 10, 11], refuses("faq-1"))


@pytest.mark.parametrize("status", [500, 302])
def test_a_failed_delivery_is_retried_and_never_changes_the_verdict(
    dedrift, broken, webhook, status
):
    configure(HOOK)
    webhook.status = status
    failed = dedrift("check", *ANYTIME, code=2)
    assert f"HTTP {status}" in failed.err
    assert "s3cret" not in failed.out + failed.err
    assert b"s3cret" not in Path(".dedrift/state.db").read_bytes()
    webhook.status = 200
    check(dedrift, code=2)
    check(dedrift, code=2)
    assert events(webhook) == ["opened"]
    assert webhook.messages[0]["incident"]["canaries"] == ["faq-1"]
    assert REFUSAL not in json.dumps(webhook.messages)


def test_a_change_that_both_modes_see_is_told_once(dedrift, broken, webhook):
    configure(HOOK)
    for mode in MODES:
        check(dedrift, mode, code=2)
    feed(dedrift, range(12, 18))
    check(dedrift, "anytime")
    assert events(webhook) == ["opened", "resolved"]
    assert len({message["title"] for message in webhook.messages}) == 1


def test_a_stale_feed_is_told_once_each_time(dedrift, webhook):
    configure(HOOK)
    onboard(dedrift)
    for number in (9, 10):
        sql("UPDATE cycles SET stored_at = stored_at - 86400")
        check(dedrift, code=3)
        check(dedrift, code=3)
        feed(dedrift, number)
        check(dedrift)
    assert events(webhook) == ["stale", "resolved"] * 2


def test_a_url_in_place_of_a_variable_is_refused_without_being_repeated(dedrift):
    configure("[notify]\nwebhook_env = 'https://example.com/s3cret'")
    error = dedrift("check", code=1).err
    assert "notify.webhook_env" in error
    assert "s3cret" not in error


def test_apprise_delivers_and_an_unset_variable_waits(dedrift, broken, webhook, monkeypatch):
    configure("[notify]\napprise_env = ['CHAT']")
    assert "$CHAT failed: the variable is not set" in dedrift("check", code=2).err
    monkeypatch.setenv("CHAT", f"json://127.0.0.1:{webhook.server_port}/s3cret")
    assert dedrift("check", code=2).err == ""
    (message,) = webhook.messages
    assert "refusal rose from 0% to 100% on faq-1" in message["message"]


def test_outside_text_stays_text_in_every_output_of_check(dedrift, webhook):
    configure(HOOK)
    suite = {**CANARIES, HOSTILE: HOSTILE}
    feed(dedrift, range(1, 9), canaries=suite)
    dedrift("baseline", "set", "--first", 3, "--reason", HOSTILE)
    feed(dedrift, 9, refuses(HOSTILE), canaries=suite, model=HOSTILE)
    printed = dedrift("check", "--prometheus", "m.prom", "--junit", "j.xml", code=2).out
    for command in ("status", "signatures --by canary", "incident list", "baseline show", "replay"):
        printed += dedrift(*command.split()).out
    assert "\x1b" not in printed
    assert "<b>x</b> [red]*y*|`z`\\n\\x1b[2J" in printed
    (failure,) = ElementTree.parse("j.xml").iter("failure")
    assert "<b>x</b>" in failure.get("message")
    metrics = {
        m.name: m.samples for m in text_string_to_metric_families(Path("m.prom").read_text())
    }
    assert {s.labels["verdict"] for s in metrics["dedrift_verdict"] if s.value} == {"drift"}
    assert any('"@here"\\' in s.labels["canary"] for s in metrics["dedrift_finding"])
    assert all(mark not in webhook.messages[0]["text"] for mark in ("<b>", "@here", "\x1b"))


@pytest.mark.parametrize("mode", MODES)
def test_a_month_in_cron_tells_each_event_once(dedrift, webhook, mode):
    """Four cycles a day: a silent regression, an outage, an accepted change and a new canary."""
    configure(HOOK)
    reworded = on("billing-1", output="Thanks for asking! Our new policy is on the help pages.")
    pages = []
    for number in range(1, 121):
        suite = {**CANARIES, "gift-cards": "billing"} if number >= 100 else CANARIES

        def behave(record, number=number):
            record["ts"] += 5 * 3600 * number
            record["config"] = {"prompt": "v2" if number >= 70 else "v1"}
            if 20 <= number < 30:
                refuses("orders-2")(record)
            if number >= 70:
                reworded(record)
            if 50 <= number < 53:
                OUTAGE(record)

        feed(dedrift, number, behave, canaries=suite)
        if number == 3:
            dedrift("baseline", "set", "--first", 3)
        if number > 3 and check(dedrift, mode, code=None)["verdict"] != "ok":
            pages.append(number)
        if number == 75:
            dedrift("incident", "accept", "INC-3", "--reason", "friendlier prompt")

    told = [(m["event"], m["incident"]["id"], m["incident"]["onset"]) for m in webhook.messages]
    assert told == [
        *[(event, "INC-1", "c020") for event in ("opened", "resolved")],
        *[(event, "INC-2", "c050") for event in ("opened", "resolved")],
        *[(event, "INC-3", "c070") for event in ("opened", "accepted")],
    ]
    assert {*range(22, 30), 50, 51, 52, 73, 74, 75} <= set(pages)
    assert set(pages) <= {*range(20, 34), *range(50, 57), *range(70, 76)}
    regression, outage, change = (message["text"] for message in webhook.messages[::2])
    assert "orders-2" in regression
    assert "no config change" in regression
    assert "had_error rose from 0% to 100% across the suite" in outage
    assert "prompt changed from v1 to v2" in change
    report = dedrift("report", "--since", "31d").out.replace("\\", "")
    for expected in ("INC-1", "INC-2", "INC-3", "HTTP 503", "friendlier prompt", "gift-cards"):
        assert expected in report


@pytest.fixture
def pager(webhook, monkeypatch):
    """What Apprise and dedrift would send to a paging service goes to the loopback server."""
    post, local, urls = requests.post, f"http://127.0.0.1:{webhook.server_port}", []

    def redirected(url, **options):
        urls.append((url, options.get("params")))
        return post(local, **options)

    monkeypatch.setattr(requests, "post", redirected)
    configure("[notify]\napprise_env = ['PAGER']")
    return urls


def pages_of_a_bad_day(dedrift):
    """An incident that is acknowledged and widens, and a stale feed. All of it passes."""
    check(dedrift, "fixed", code=2)
    dedrift("incident", "ack", "INC-1")
    feed(dedrift, 12, refuses(None))
    sql("UPDATE cycles SET stored_at = stored_at - 86400")
    check(dedrift, "fixed", code=2)
    feed(dedrift, 13)
    check(dedrift, "fixed")


def test_pagerduty_is_woken_for_news_and_left_with_nothing_open(
    dedrift, broken, webhook, pager, monkeypatch
):
    monkeypatch.setenv("PAGER", "pagerduty://integration@key")
    pages_of_a_bad_day(dedrift)
    by_key = {}
    for message in webhook.messages:
        by_key.setdefault(message["dedup_key"], []).append(message["event_action"])
    assert list(by_key.values()) == [["trigger", "resolve"]] * 3


def test_opsgenie_alerts_are_closed_by_their_alias(dedrift, broken, webhook, pager, monkeypatch):
    monkeypatch.setenv("PAGER", "opsgenie://key?region=eu")
    pages_of_a_bad_day(dedrift)
    aliases = [message["alias"] for message in webhook.messages if "alias" in message]
    assert len(set(aliases)) == len(aliases) == 3
    assert sorted(url for url, query in pager if query == {"identifierType": "alias"}) == [
        f"https://api.eu.opsgenie.com/v2/alerts/{alias}/close" for alias in sorted(aliases)
    ]


def test_an_alert_that_is_already_over_opens_nothing(dedrift, broken, webhook, pager, monkeypatch):
    monkeypatch.setenv("PAGER", "pagerduty://integration@key")
    feed(dedrift, range(12, 18))
    check(dedrift)
    assert [message["event_action"] for message in webhook.messages] == ["resolve"]


def test_notify_test_tries_every_channel_and_needs_no_store(dedrift, webhook):
    assert "No channel is set" in dedrift("notify", "test", code=1).err
    configure(HOOK + "apprise_env = ['CHAT']")
    done = dedrift("notify", "test", code=1)
    assert ("$HOOK" in done.out, "$CHAT failed" in done.err) == (True, True)
    assert events(webhook) == ["test"]
    assert not Path(".dedrift").exists()


@pytest.mark.parametrize("scheme", ["http", "json"])
def test_a_reply_that_trickles_cannot_hold_up_a_check(dedrift, broken, monkeypatch, scheme):
    monkeypatch.setattr(channels, "TIMEOUT_SECONDS", 0.3)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    configure(HOOK if scheme == "http" else "[notify]\napprise_env = ['HOOK']")
    checked = Event()

    def trickle(server):
        with server.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not checked.wait(0.05):
                connection.sendall(b".")

    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("HOOK", f"{scheme}://127.0.0.1:{server.getsockname()[1]}/")
        Thread(target=trickle, args=(server,), daemon=True).start()
        assert "TimeoutError. The next check retries" in dedrift("check", code=2).err
        checked.set()


def test_the_node_exporter_can_read_its_file_whatever_the_umask(dedrift, broken):
    before = os.umask(0o077)
    try:
        dedrift("check", "--prometheus", "m.prom", code=2)
    finally:
        os.umask(before)
    assert Path("m.prom").stat().st_mode & 0o777 == 0o644
