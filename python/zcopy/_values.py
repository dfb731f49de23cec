"""The C API's enumerations and reports."""

import sys
from dataclasses import dataclass
from typing import Literal, get_args

from zcopy._errors import Error

# These are in the order of the C constants.
Access = Literal["read", "write", "read-write", "overwrite"]
Use = Literal["general", "streamed", "read-back", "reused", "intermediate"]
Action = Literal[
    "map-read",
    "map-write",
    "unmap",
    "kernel-read",
    "kernel-write",
    "bind",
    "unbind",
    "run-read",
    "run-write",
    "copy-from",
    "copy-to",
    "move",
]


def _position(value: str, names: tuple[str, ...]) -> int:
    if value not in names:
        raise Error(f"{value!r} is not known; pass one of {', '.join(map(repr, names))}")
    return names.index(value)


def size(value: int, name: str) -> int:
    if not 0 <= value <= sys.maxsize:
        raise Error(f"{name} is {value}; give a number of bytes", "ZCOPY_ERROR_OUT_OF_RANGE")
    return value


def access_code(access: Access) -> int:
    return _position(access, get_args(Access)) + 1


def use_code(use: Use) -> int:
    return _position(use, get_args(Use))


def placement_code(placement: str | None) -> int:
    if placement is None:
        return 0
    return _position(placement, ("in place", "mirrored", "staged", "device only")) + 1


def action_code(action: Action) -> int:
    return _position(action, get_args(Action)) + 1


@dataclass(frozen=True)
class Ownership:
    """Who may use a buffer's bytes now: "device", "host", or "none" if its parent has gone."""

    owner: str
    is_bound: bool
    open_maps: int
    open_runs: int


@dataclass(frozen=True)
class Placement:
    """Where bytes are while kernels use them: "in place", "mirrored", "staged" or "device only"."""

    kind: str
    reason: str

    @property
    def in_place(self) -> bool:
        """Whether kernels use the host's very bytes. Only this is zero-copy."""
        return self.kind == "in place"

    def __str__(self) -> str:
        return self.kind


@dataclass(frozen=True)
class Trial:
    """A placement for each name, and the median time of the runs that were timed under them.

    `failure` is the cause if the step failed, and otherwise empty.
    """

    placements: dict[str, str]
    microseconds: float
    runs: int
    failure: str

    def __str__(self) -> str:
        mix = ", ".join(f"{name!r} {placement}" for name, placement in self.placements.items())
        if self.failure:
            return f"{'failed':>13}  {mix}: {self.failure!r}"
        return f"{self.microseconds:10.1f} us  {mix}"


@dataclass(frozen=True)
class Tuning(Trial):
    """The trial that `Io.tune` kept, and all trials. The first has the placements from before."""

    trials: tuple[Trial, ...]

    def __str__(self) -> str:
        return "\n".join(
            f"{trial}  (kept)" if trial.placements == self.placements else str(trial)
            for trial in self.trials
        )


@dataclass(frozen=True)
class Counters:
    """A workspace's totals, as in zcopy_counters. Hand-overs in place add no bytes."""

    bytes_copied: int
    bytes_uploaded: int
    bytes_downloaded: int
    maps: int
    unmaps: int
    waits: int
    bytes_pinned: int
    pinning_fallbacks: int


@dataclass(frozen=True)
class PoolUsage:
    """A pool's figures, as in zcopy_pool_usage."""

    bytes_in_use: int
    bytes_held: int
    peak_bytes_held: int
    allocations: int
    reuses: int
