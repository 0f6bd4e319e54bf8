"""A check as metrics for the node exporter's textfile collector."""

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from dedrift.text import printable
from dedrift.verdict.result import CheckResult


def metrics(result: CheckResult, now: float) -> str:
    registry = CollectorRegistry()
    families: dict[str, Gauge] = {}

    def gauge(metric: str, meaning: str, value: float, **labels: str) -> None:
        labels = {"project": result.project, "inference": result.inference, **labels}
        if metric not in families:
            families[metric] = Gauge(f"dedrift_{metric}", meaning, labels, registry=registry)
        families[metric].labels(*map(printable, labels.values())).set(value)

    gauge("check_timestamp_seconds", "When the check ran.", now)
    for verdict in ("ok", "drift", "inconclusive"):
        gauge(
            "verdict", "1 for the verdict that stands.", result.verdict == verdict, verdict=verdict
        )
    for state in ("open", "acknowledged"):
        count = sum(incident.state == state for incident in result.incidents)
        gauge("incidents", "Incidents that are not over.", count, state=state)
    if result.epoch is not None:
        gauge("epoch", "The anytime epoch.", result.epoch)
    if result.cycle:
        gauge(
            "cycle_stored_timestamp_seconds",
            "When the newest cycle arrived.",
            result.cycle.stored_at,
        )
        gauge("cycle_calls", "Calls in the newest cycle.", result.cycle.calls)
        gauge("cycle_failed_calls", "Failed calls in the newest cycle.", result.cycle.failed)
    for found in result.findings:
        gauge(
            "finding",
            "The current value of a signature that has changed.",
            found.current,
            signature=found.signature,
            family=found.family or "",
            canary=found.canary or "",
            direction=found.direction,
            basis=found.basis,
        )
    return generate_latest(registry).decode()
