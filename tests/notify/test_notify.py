import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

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


def test_pagerduty_is_resolved_and_not_paged_again(dedrift, broken, webhook, monkeypatch):
    post, local = requests.post, f"http://127.0.0.1:{webhook.server_port}"
    monkeypatch.setattr(requests, "post", lambda url, **options: post(local, **options))
    monkeypatch.setenv("PAGER", "pagerduty://integration@key")
    configure("[notify]\napprise_env = ['PAGER']")
    check(dedrift, "fixed", code=2)
    feed(dedrift, 12)
    check(dedrift, "fixed")
    assert [message["event_action"] for message in webhook.messages] == ["trigger", "resolve"]
    assert len({message["dedup_key"] for message in webhook.messages}) == 1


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
