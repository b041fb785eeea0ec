"""Describes a run as an MLflow store holds it, and tells what the user has added to it from what we wrote."""

import re
from dataclasses import dataclass

from cil_bench.tracking.run_description import ATTEMPT_TAG, SUMMARY_PREFIX

# This tag holds the id of the output folder that a run belongs to.
STUDY_TAG = "cil_bench.study"
# This tag holds `Run.identity`.
IDENTITY_TAG = "cil_bench.run"
# This tag holds a digest of what was last sent, so that an unchanged run is not sent again.
CONTENT_TAG = "cil_bench.content"
PARENT_TAG = "mlflow.parentRunId"
COLOUR_TAG = "mlflow.runColor"
# This tag holds the colour that we gave. A run that has another was recoloured by the user.
OUR_COLOUR_TAG = "cil_bench.colour"

# This tag holds the name that we gave. A run that has another was renamed by the user.
OUR_NAME_TAG = "cil_bench.name"
# MLflow shows this tag as a run's description. Ours is only a link, so a description with more is the user's.
NOTE_TAG = "mlflow.note.content"
LINK_TEXT = "The study's ranking"
_OUR_NOTE = re.compile(rf"\[{LINK_TEXT}\]\(\S+\)")
_DIGEST = re.compile("[0-9a-f]{20}")

# Any other tag of a summary run is the user's.
_OUR_SUMMARY_TAGS = {
    "kind",
    "setting",
    "backbone",
    "method",
    "track",
    "memory",
    "tuning",
    "caveats",
    "seeds",
    "rank",
    "ranked_by",
    "origin",
    "current",
    "key",
    "mlflow.runName",
    "mlflow.user",
    STUDY_TAG,
    IDENTITY_TAG,
    CONTENT_TAG,
    OUR_COLOUR_TAG,
    OUR_NAME_TAG,
}

FallbackIdentity = tuple[str | None, ...]


def fallback_identity(tags: dict[str, str]) -> FallbackIdentity:
    """Returns the values of the tags by which a run is found if the user has removed its identity tag."""
    return tuple(tags.get(name) for name in ("kind", "setting", "method", "key"))


@dataclass(eq=False)
class StoredRun:
    """A run in an MLflow store. `started` is in milliseconds since 1970, and a deleted run can still be restored."""

    id: str
    name: str
    started: int
    tags: dict[str, str]
    is_deleted: bool = False

    @property
    def is_summary(self) -> bool:
        """Whether it sums up a method's seeds."""
        if IDENTITY_TAG in self.tags:
            return self.tags[IDENTITY_TAG].startswith(SUMMARY_PREFIX)
        return self.tags.get("kind") == "summary"

    @property
    def looks_like_ours(self) -> bool:
        """Whether it has the plain tags that we write, by which it is known if the user has removed the others."""
        if self.tags.get("kind") == "search":
            return {"setting", "method"} <= self.tags.keys()
        # A user may give their own run our plain tags, so that a filter finds it, but would not give it a digest.
        return "kind" in self.tags and any(_DIGEST.fullmatch(self.tags.get(name, "")) for name in ("key", "files"))

    @property
    def has_former_status_tag(self) -> bool:
        """Whether its tag `status` is the one that we wrote in format 3, and not the user's."""
        return OUR_NAME_TAG not in self.tags and self.tags.get("status") in ("finished", "failed", "incomplete")

    @property
    def attempt(self) -> int:
        """Which training of its trial it holds, counted from 1."""
        number = self.tags.get(ATTEMPT_TAG, "")
        return int(number) if number.isdecimal() else 1

    @property
    def is_recoloured(self) -> bool:
        """Whether the user has given it another colour than ours."""
        return self.tags.get(COLOUR_TAG) not in (None, self.tags.get(OUR_COLOUR_TAG))

    @property
    def is_renamed(self) -> bool:
        """Whether the user has renamed this summary run. One that lacks our name's tag had its method's label."""
        return self.name != self.tags.get(OUR_NAME_TAG, self.tags.get("method"))

    @property
    def users_tags(self) -> dict[str, str]:
        """The tags that the user has added to this summary run. MLflow keeps a run's note as a tag too."""
        ours = set(_OUR_SUMMARY_TAGS)
        if not self.is_recoloured:
            ours.add(COLOUR_TAG)
        if _OUR_NOTE.fullmatch(self.tags.get(NOTE_TAG, "")):
            ours.add(NOTE_TAG)
        if self.has_former_status_tag:
            ours.add("status")
        return {name: value for name, value in self.tags.items() if name not in ours}
