"""The one classifier of failures: what is a refusal, what to try again, and what is to blame."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from dedrift.records.record import Record
from dedrift.text import shortened

Blame = Literal[
    "setup",  # a bad key, model or import, or a spent quota, which waiting will not mend
    "service",  # the service was reached, and is down or overloaded
    "policy",  # the provider blocked the prompt or the answer, which is a refusal
    "agent",  # it was reached, and its reply is wrong
    "unknown",
]

# Finish reasons, as OpenAI, Anthropic, Gemini, Bedrock, Cohere, DeepSeek, Z.ai and vLLM spell them
_BLOCKED = re.compile(
    r"(finishreason\.)?(content[_ -]?filter(ed)?\b|refusal|(image_)?(safety|prohibited_content"
    r"|recitation)|blocklist|spii|sensitive|guardrail|model_armor|error_toxic|escalation"
    r"|language$)",
    re.IGNORECASE,
)
_BROKEN = re.compile(
    r"(finishreason\.)?((\w+_)?(error\b|timeout)|insufficient_system_resource|abort|failed"
    r"|pup_limited|(?P<own>malformed_|unexpected_tool_call|too_many_tool_calls|schema_enforcement"
    r"|missing_thought|pause_turn|compaction|continuation|steered|max_messages|reasoning_deadline))",
    re.IGNORECASE,
)
_POLICY_BLOCK = re.compile(
    r"""["'](content_filter|cyber_policy|bio_policy|invalid_prompt)["']\s*[,}]|^content_filter\b"""
    r"|ResponsibleAIPolicyViolation|content_?policy_?violation|data_inspection_failed"
    r"|misalignment_policy_violation"
    r"|content (management|filtering) polic|content policy violation"
    r"|(flagged|violat|block|reject|HTTP 400).{0,200} (usage|content) polic"
    r"|requires moderation|flagged_input|(input|prompt) was flagged|Invalid prompt: we"
    r"|ContentFilterFinishReason|BlockedPrompt|guardrail_intervened|violated guardrail"
    r"|blocked by (\w+ ){0,2}guardrail",
    re.IGNORECASE,
)
_BAD_CREDENTIALS = re.compile(
    r"(invalid|incorrect|missing|bad|wrong|expired) (x-)?api[ _-]?key|(?-i:API_KEY)"
    r"|\b401\b|unauthori[sz]ed|Authentication_?(Error|Failed)|model_not_found"
    r"|(account|access|organization|key) (\w+ ){0,2}(terminated|suspended|deactivated|disabled)",
    re.IGNORECASE,
)
_SPENT = re.compile(
    r"insufficient_quota|per[ _-]?(day|month)|\b(daily|monthly) (\w+ )?(quota|limit)", re.IGNORECASE
)
_THROTTLED = re.compile(
    r"Throttling(Exception)?\b|TooManyRequests|ModelNotReady|ServiceUnavailable|overloaded_error"
    r"|rate_limit_(error|exceeded)|RESOURCE_?EXHAUSTED",
    re.IGNORECASE,
)
_STATUS = re.compile(r"""(?:HTTP|[Cc]ode|[Ss]tatus)["']?:? ?["']?([345]\d\d)\b""")
_RETRY_DELAY = re.compile(r"""retry_?[dD]elay\W{1,12}(?:seconds: )?(\d{1,9}(?:\.\d+)?)""")
# By name, since each HTTP library has its own, and few derive from the built-in ones.
_TRANSIENT_ERRORS = re.compile(
    r"Connect|Timeout|RateLimit|NetworkError|ProtocolError|ChunkedEncoding|gaierror"
)
_MOST_LINKS = 8
_LONGEST_READ = 20_000
_SPENT_AFTER_SECONDS = 3 * 3600


class CallError(Exception):
    """A failed attempt. It reads `cause: detail`."""

    def __init__(
        self,
        cause: str,
        detail: str,
        blame: Blame = "unknown",
        *,
        transient: bool = False,
        retry_after: float = 0.0,
    ) -> None:
        super().__init__(f"{cause}: {detail}" if detail else cause)
        self.blame = blame
        self.transient = transient
        self.retry_after = retry_after


def is_blocked(finish_reason: str | None) -> bool:
    """Whether the provider withheld the answer."""
    return bool(finish_reason and _BLOCKED.match(finish_reason))


def from_finish_reason(reason: str | None) -> CallError | None:
    """A garbled tool call or a paused turn is the model's own doing, which a retry would hide."""
    if not reason or not (broken := _BROKEN.match(reason)) or is_blocked(reason):
        return None
    blame: Blame = "agent" if broken["own"] else "service"
    return CallError(
        "unfinished", f"the finish reason is {reason}", blame, transient=not broken["own"]
    )


def from_message(
    cause: str,
    detail: str = "",
    status: int | None = None,
    headers: Mapping[str, str] | None = None,
    *,
    transient: bool = False,
) -> CallError:
    """A failure, by its wording and its HTTP status. `transient` is for one that neither explains.

    >>> [from_message(text).blame for text in ("HTTP 503", "HTTP 429: 50 requests per day", "Oh")]
    ['service', 'setup', 'unknown']
    """
    text = f"{cause} {detail}"[:_LONGEST_READ]
    if status is None and (stated := _STATUS.search(text)):
        status = int(stated[1])
    denied, delay = _BAD_CREDENTIALS.search(text), _delay(headers or {}, text)
    if status in (None, 400, 403, 422, 451) and _POLICY_BLOCK.search(text) and not denied:
        return CallError(cause, detail, "policy")
    limited = status == 429 or _THROTTLED.search(text)
    if (limited or "quota" in text) and (_SPENT.search(text) or delay > _SPENT_AFTER_SECONDS):
        return CallError(cause, detail, "setup")
    if limited or (status and (status >= 500 or status in (408, 409))):
        return CallError(cause, detail, "service", transient=True, retry_after=delay)
    if status or denied:
        return CallError(cause, detail, "setup")
    return CallError(cause, detail, transient=transient)


def from_status(status: int, body: str, headers: Mapping[str, str] | None = None) -> CallError:
    kind = (headers or {}).get("x-amzn-errortype", "").partition(":")[0]  # Bedrock's is no body
    return from_message(f"HTTP {status}", " ".join([kind, *body.split()]).strip(), status, headers)


def from_exception(error: BaseException) -> CallError:
    """Also understands what the usual HTTP and model clients raise inside a Python agent."""
    chain = list(islice(_links(error), _MOST_LINKS))
    for link in chain:
        if isinstance(link, CallError):
            return link
        with suppress(Exception):  # these are other people's properties
            if failure := _from_response(link):
                return failure
    cause, detail = type(error).__name__, str(error)
    if str(chain[-1]) not in detail:
        detail += f" ({chain[-1]})"
    if isinstance(error, ImportError):
        return CallError(cause, detail, "setup")
    kinds = (kind.__name__ for link in chain for kind in type(link).__mro__)
    passing = any(map(_TRANSIENT_ERRORS.search, kinds))
    failure = from_message(cause, detail, transient=passing)
    # A status that is merely mentioned may be a tool's, after the agent has acted.
    failure.transient &= passing or bool(_THROTTLED.search(f"{cause} {detail}"))
    return failure


def _from_response(error: BaseException) -> CallError | None:
    response: Any = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        about = response["ResponseMetadata"]
        return from_status(about["HTTPStatusCode"], str(error), about.get("HTTPHeaders"))
    for holder in (response, error):
        for name in ("status_code", "status", "code"):
            if isinstance(status := getattr(holder, name, None), int) and 300 <= status < 600:
                text = str(error)
                with suppress(Exception):  # `raise_for_status` leaves the body out
                    text += "" if "{" in text else " " + response.text
                return from_status(status, text, getattr(holder, "headers", None))
    return None


def _links(error: object) -> Iterator[BaseException]:
    while isinstance(error, BaseException):
        yield error
        error = error.__cause__ or getattr(error, "reason", None)  # urllib uses `reason`


def _delay(headers: Mapping[str, str], body: str) -> float:
    """The seconds that the provider asks us to wait."""
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name) or ""):
            return float(value) * seconds
    if value:
        from email.utils import mktime_tz, parsedate_tz

        with suppress(ValueError, OverflowError):
            if date := parsedate_tz(value):
                return mktime_tz(date) - time.time()
    return float(asked[1]) if (asked := _RETRY_DELAY.search(body)) else 0.0


_CAUSE_CHARS = 200
# Any word with a digit is an id, a count or a time, except for a bare HTTP error status.
_VARIABLE = re.compile(r"(?<![\w.-])(?![45]\d\d(?![\w-]|\.\d| ?ms))[\w.-]*\d[\w.-]*")


@dataclass(frozen=True)
class Cause:
    """Calls whose errors differ only in ids and numbers."""

    message: str  # the commonest of them, on one line
    calls: int
    canaries: tuple[str, ...]
    by_cycle: dict[str, int]


def causes(records: Iterable[Record]) -> tuple[Cause, ...]:
    """The failed calls among these, grouped, and the commonest first."""
    groups = defaultdict(list)
    for record in records:
        if "errors" in record:
            message = _gist(record["errors"][0])
            failure = message, record["canary_id"], record.get("cycle_id", "")
            groups[_VARIABLE.sub("0", message)].append(failure)
    found = []
    for failures in groups.values():
        messages, canaries, cycles = map(Counter, zip(*failures, strict=True))
        commonest = messages.most_common(1)[0][0]
        found.append(Cause(commonest, len(failures), tuple(sorted(canaries)), dict(cycles)))
    return tuple(sorted(found, key=lambda cause: (-cause.calls, cause.message)))


def _gist(error: str) -> str:
    """The start of an error, on one line. A Python traceback names its cause last."""
    if error.startswith("Traceback"):
        error = error.rstrip().rpartition("\n")[2]
    return shortened(" ".join(error.split()), _CAUSE_CHARS)
