"""The domains, in the order in which families take them. Those with the most ways to go wrong come up more often."""

from .calls import Calls
from .claims import Claims
from .commands import Commands
from .files import Images, MemoryFiles, Mounts, Programs
from .lifetimes import Lifetimes
from .limits import Limits
from .requests import Requests
from .results import Outputs, Verifiers
from .strict import StrictInputs, StrictLimits, StrictMounts
from .supplies import Fetches, Inputs

ROTATION = [
    Mounts, Requests, Outputs, Calls, Images, Verifiers, Fetches, Inputs, MemoryFiles, Programs, Limits,
    Claims, Commands, Lifetimes, StrictLimits, StrictMounts, StrictInputs,
    Mounts, Requests, Outputs, Calls, Images, Mounts, Mounts, Requests, Mounts,
]  # fmt: skip
