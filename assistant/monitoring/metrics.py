"""Prometheus metrics. No label names an owner or holds anything that a user wrote."""

import os

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
"""The variable that makes workers keep their figures in files, where any of them can add them up."""

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

first_token = Histogram(
    "threadkeep_first_token_seconds", "From a client's message to the start of its reply.", buckets=_SECONDS
)
model_first_token = Histogram(
    "threadkeep_model_first_token_seconds",
    "From a model request to its first text, with retries.",
    ["purpose"],
    buckets=_SECONDS,
)
model_calls = Counter("threadkeep_model_calls", "Model calls, by how they ended.", ["purpose", "outcome"])
model_tokens = Counter(
    "threadkeep_model_tokens", "Model tokens. Cached ones also count as input.", ["purpose", "kind"]
)
model_cost = Counter(
    "threadkeep_model_cost_dollars", "The cost of calls to models with a known price.", ["purpose"]
)
errors = Counter("threadkeep_errors", "Errors that clients got, and upkeep that failed.", ["source", "code"])
sockets = Gauge("threadkeep_sockets", "Websockets that are signed in.", multiprocess_mode="livesum")
upkeep_pending = Gauge(
    "threadkeep_upkeep_pending", "Jobs that are not done yet.", ["chore"], multiprocess_mode="livemax"
)
upkeep_lag = Gauge(
    "threadkeep_upkeep_lag_seconds",
    "How long the oldest pending job has been seen waiting.",
    ["chore"],
    multiprocess_mode="livemax",
)


def exposition() -> bytes:
    """Return the metrics in Prometheus's text format, added up over all workers."""
    if SHARED_FOLDER_VARIABLE not in os.environ:
        return generate_latest(REGISTRY)
    MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
    return generate_latest(registry)
