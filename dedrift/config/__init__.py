"""The settings of `dedrift.toml`. Every key is optional."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from dedrift.config.agent import AgentSettings
from dedrift.config.monitor import MonitorSettings
from dedrift.config.section import EnvName, Positive, Section
from dedrift.times import parse_duration

Inference = Literal["fixed", "anytime"]
RateModel = Literal["changepoint", "twosample", "frozen_cp"]
WobbleSetting = Literal["auto", "persistent", "none"]

Level = Annotated[float, Field(gt=0, lt=1)]
Gate = Annotated[float, Field(ge=0)]


class ProjectSettings(Section):
    name: str = "my-agent"
    suite: str = "canaries.yaml"
    canary_repetitions: int = Field(7, ge=1, le=10_000)
    rolling_window_cycles: int = Field(5, ge=0, le=1000)


class DetectionSettings(Section):
    inference: Inference = "fixed"
    fdr_q: Level = 0.05
    cycle_effect: Literal["auto", "off"] = "auto"
    stale_after: str = "auto"

    @field_validator("stale_after")
    @classmethod
    def _is_duration(cls, value: str) -> str:
        if value not in ("auto", "off"):
            parse_duration(value)
        return value


class AnytimeSettings(Section):
    alpha: Level = 0.05
    rate_model: RateModel = "changepoint"
    wobble: WobbleSetting = "auto"
    gamma_total: Level = 0.02
    tilts: list[Positive] = Field([1.5, 2.0, 3.0], min_length=1, max_length=100)
    epoch_allocation: Literal["per_epoch", "geometric"] = "per_epoch"

    @model_validator(mode="after")
    def _leaves_a_budget(self) -> "AnytimeSettings":
        if self.rate_model == "frozen_cp" and self.gamma_total >= self.alpha:
            raise ValueError("gamma_total must be below alpha, which pays for it")
        return self

    def in_force(self) -> dict[str, Any]:
        """The settings that the chosen model reads. A change to one of them ends the epoch."""
        own = {"changepoint": ["wobble"], "frozen_cp": ["gamma_total", "tilts"]}
        names = ["alpha", "rate_model", "epoch_allocation", *own.get(self.rate_model, [])]
        return {name: getattr(self, name) for name in names}


class MaterialitySettings(Section):
    """The smallest change worth an alert, for each unit of signature."""

    rate_points: Gate = 2.0
    length_percent: Gate = 10.0
    latency_percent: Gate = 80.0
    latency_floor_ms: Gate = 50.0
    count: Gate = 0.25
    distance: Gate = 0.1
    metric_percent: Gate = 5.0
    signatures: dict[str, Gate] = {}


class SignatureSettings(Section):
    refusal_patterns: list[str] = []
    refusal_classifier: str | None = None
    ignore: list[str] = []


class EmbeddingSettings(Section):
    model: str = "hash"


class NotifySettings(Section):
    webhook_env: EnvName | None = None
    apprise_env: list[EnvName] = []


class Config(Section):
    project: ProjectSettings = ProjectSettings()
    detection: DetectionSettings = DetectionSettings()
    anytime: AnytimeSettings = AnytimeSettings()
    materiality: MaterialitySettings = MaterialitySettings()
    signatures: SignatureSettings = SignatureSettings()
    embeddings: EmbeddingSettings = EmbeddingSettings()
    agent: AgentSettings = AgentSettings()
    judge: AgentSettings = AgentSettings()
    monitor: MonitorSettings = MonitorSettings()
    notify: NotifySettings = NotifySettings()
