"""Ceilings with `unwritten = bound`. They leave nothing free, so no job within one may do more than a job under it."""

from .domain import Domain
from .files import Mounts
from .limits import Limits
from .supplies import Inputs


class Strict(Domain):
    name = "strict"

    def as_ceiling(self, policy):
        ceiling = policy.copy()
        ceiling.set("unwritten", "bound")
        return ceiling

    def gains_over_ceiling(self, ceiling, policy):
        return self.gains(ceiling, policy)


class StrictMounts(Strict, Mounts):
    pass


class StrictInputs(Strict, Inputs):
    pass


class StrictLimits(Strict, Limits):
    def gains_over_ceiling(self, ceiling, policy):
        """A policy may leave a variable unset, and the working folder at its default."""
        offered = {"/tmp", *(word for fact in self.seen(ceiling).facts if fact[0] == "have surroundings" for word in fact)}
        return {gain for gain in self.gains(ceiling, policy) if gain[0] != "have surroundings" or set(gain) - offered}
