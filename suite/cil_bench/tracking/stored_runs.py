"""A study's runs as a store holds them, and what in them is the user's."""

from dataclasses import dataclass

from cil_bench.tracking.trial_runs import SUMMARY

STUDY = "cil_bench.study"
IDENTITY = "cil_bench.run"
CONTENT = "cil_bench.content"
PARENT = "mlflow.parentRunId"
COLOUR = "mlflow.runColor"
OUR_COLOUR = "cil_bench.colour"
"""The colour that we gave. A run that has another was recoloured by the user."""
_OF_A_SUMMARY = {"kind", "setting", "backbone", "method", "track", "tuning", "status", "seeds", "rank", "origin"}
_OF_A_SUMMARY |= {"ranked_by", "current", "key", "mlflow.runName", "mlflow.user", STUDY, IDENTITY, CONTENT, OUR_COLOUR}
_OF_A_SUMMARY |= {"memory"}

Role = tuple[str | None, ...]


def role_of(tags: dict[str, str]) -> Role:
    """Finds a run whose identity tag the user has removed."""
    return tuple(map(tags.get, ("kind", "setting", "method", "key")))


@dataclass(eq=False)
class Held:
    id: str
    name: str
    started: int
    tags: dict[str, str]
    is_deleted: bool = False

    @property
    def is_summary(self) -> bool:
        return self.tags.get(IDENTITY, SUMMARY * (self.tags.get("kind") == "summary")).startswith(SUMMARY)

    @property
    def is_recoloured(self) -> bool:
        return self.tags.get(COLOUR) not in (None, self.tags.get(OUR_COLOUR))

    @property
    def is_renamed(self) -> bool:
        """Of a summary."""
        return self.name != self.tags.get("method")

    @property
    def users_tags(self) -> dict[str, str]:
        """Of a summary. Its note is one of them."""
        ours = _OF_A_SUMMARY if self.is_recoloured else _OF_A_SUMMARY | {COLOUR}
        return {key: value for key, value in self.tags.items() if key not in ours}
