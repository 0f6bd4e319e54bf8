import json
from types import SimpleNamespace

import pytest

from dedrift.records.failures import causes, from_exception, from_status


def gemini_quota(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "34s"}]
    return json.dumps({"error": {"status": "RESOURCE_EXHAUSTED", "details": details}})


@pytest.mark.parametrize(
    ("status", "body", "headers", "blame", "wait"),
    [
        (429, "", {"retry-after-ms": "250", "retry-after": "1"}, "service", 0.25),
        (429, gemini_quota("GenerateRequestsPerMinutePerProject"), {}, "service", 34),
        (429, gemini_quota("GenerateRequestsPerDayPerProject"), {}, "setup", None),
        (429, "Daily quota exceeded. It resets at midnight.", {}, "setup", None),
        (429, "Rate limit exceeded: free-models-per-day", {}, "setup", None),
        (429, "Slow down", {"retry-after": "86400"}, "setup", None),
        (400, "Too many requests", {"x-amzn-errortype": "ThrottlingException:x"}, "service", 0),
        (403, '{"metadata": {"flagged_input": "..."}}', {}, "policy", None),
        (400, '{"code": "invalid_prompt"}', {}, "policy", None),
        (403, "Your access was terminated for violating our usage policies", {}, "setup", None),
        (503, "The content filtering policy service is down", {}, "service", 0),
        (404, '{"code": "model_not_found"}', {}, "setup", None),
    ],
)
def test_a_status_is_classified_as_its_provider_means_it(status, body, headers, blame, wait):
    failure = from_status(status, body, headers)
    assert (failure.blame, failure.retry_after if failure.transient else None) == (blame, wait)


@pytest.mark.parametrize(
    ("text", "attributes", "blame"),
    [
        (
            "(ThrottlingException)",
            {"response": {"ResponseMetadata": {"HTTPStatusCode": 400}}},
            "service",
        ),
        ("503 UNAVAILABLE", {"code": 503, "response": None}, "service"),
        (
            "400 Client Error",
            {"response": SimpleNamespace(status_code=400, text='{"code": "content_filter"}')},
            "policy",
        ),
        ("Error code: 401", {}, "setup"),
        ("no row 500 in the table", {}, "unknown"),
    ],
)
def test_what_clients_raise_is_understood(text, attributes, blame):
    assert from_exception(type("ClientError", (Exception,), attributes)(text)).blame == blame


def test_errors_that_differ_only_in_ids_are_one_cause():
    errors = ["HTTP 500: req_1a", "HTTP 500: req_2b", "HTTP 429: req_3c"]
    found = causes({"cycle_id": "c", "canary_id": e[-1], "errors": [e]} for e in errors)
    assert [(c.message, c.calls) for c in found] == [(errors[0], 2), (errors[2], 1)]
