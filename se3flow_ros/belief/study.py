"""All that one masked view says of one object."""

from dataclasses import dataclass
from functools import cached_property

from se3flow_ros.belief.evidence import Evidence
from se3flow_ros.belief.posterior import Candidates, Posterior
from se3flow_ros.belief.presence import log_odds, presence
from se3flow_ros.belief.selection import distinct
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject


@dataclass(frozen=True)
class Study:
    """In the optical frame."""

    model: PreparedObject
    evidence: Evidence
    found: Candidates

    @cached_property
    def posterior(self) -> Posterior:
        """The weighted poses."""
        return self.found.posterior(self.model)

    @cached_property
    def odds(self) -> float:
        """The log odds, from the view alone, that the mask shows this object."""
        return log_odds(self.model, self.found, self.evidence)

    @property
    def fittest(self) -> Poses:
        """(1,) the pose that fits best."""
        return self.found.poses[self.found.fit.score.argmax()[None]]

    def leaders(self, count: int) -> Poses:
        """Up to `count` distinct poses, the best-fitting first."""
        return self.found.poses[distinct(self.model, self.found.poses, self.found.fit.score, count)]

    def presence(self) -> float:
        """See `belief.presence`. Raises `NotFound`."""
        return presence(self.model, self.found, self.evidence)
