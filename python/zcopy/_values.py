"""The C API's enumerations and reports."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from zcopy import _checks, _native
from zcopy._errors import BadValue

# These are in the order of the C constants.
Access = Literal["read", "write", "read-write", "overwrite"]
"""What one side does with the bytes: "read", "write", "read-write" or "overwrite".

The last leaves undefined the bytes that it does not write. See zcopy_access.
"""
Use = Literal["general", "streamed", "read-back", "reused", "intermediate"]
"""What a buffer is for: "general", "streamed", "read-back", "reused" or "intermediate".

zcopy_use says what each promises.
"""
MemoryKind = Literal["ordinary", "file", "shared", "allocated"]
"""Memory as in zcopy_memory_kind: "ordinary", "file", "shared" or "allocated"."""
ExternalKind = Literal["dma-buf", "ion", "opaque-fd"]
"""What a descriptor is, as in zcopy_external_kind: "dma-buf", "ion" or "opaque-fd"."""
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
"""Something that you might do next with a buffer, as in zcopy_action.

It is "map-read", "map-write", "unmap", "kernel-read", "kernel-write", "bind", "unbind", "run-read",
"run-write", "copy-from", "copy-to" or "move".
"""

ROUTES = tuple(_native.route_names())

_ACCESSES = get_args(Access)
_USES = get_args(Use)


def access_code(access: Access) -> int:
    return _checks.choice(access, _ACCESSES, "the access") + 1


def placement_code(placement: str | None) -> int:
    if placement is None:
        return 0
    names = ("in place", "mirrored", "staged", "device only")
    return _checks.choice(placement, names, "the placement") + 1


def placement_codes(placements: Mapping[str, str | None]) -> dict[str, int]:
    if not isinstance(placements, Mapping):
        raise _checks.wrong_type(placements, "placements", "a mapping from names to placements")
    return {_checks.text(name, "a name"): placement_code(kind) for name, kind in placements.items()}


def tuning_milliseconds(max_seconds: float | None) -> int:
    if max_seconds is None:
        return 0
    if not isinstance(max_seconds, numbers.Real):
        raise _checks.wrong_type(max_seconds, "max_seconds", "a number or None")
    if not 0 < max_seconds <= 1e6:
        raise BadValue(f"max_seconds is {max_seconds}; give a number from 0 to a million, or None")
    return math.ceil(1000 * max_seconds)


def external_code(kind: ExternalKind) -> int:
    # Android's hardware buffers, which come before the last, are no descriptors.
    return (0, 1, 3)[_checks.choice(kind, get_args(ExternalKind), "the kind")]


def action_code(action: Action) -> int:
    return _checks.choice(action, get_args(Action), "the action") + 1


def buffer_options(
    use: Use = "general",
    route: str | None = None,
    kernel_alignment: int = 0,
    require_in_place: bool = False,
    fixed_address: bool = False,
) -> _native.BufferOptions:
    return _native.BufferOptions(
        _checks.choice(use, _USES, "the use"),
        0 if route is None else _checks.choice(route, ROUTES, "the route") + 1,
        _checks.size(kernel_alignment, "kernel_alignment"),
        _checks.flag(require_in_place, "require_in_place"),
        _checks.flag(fixed_address, "fixed_address"),
    )


class Fence(NamedTuple):
    """A descriptor, yours to close, that becomes readable when an event has ended.

    Other devices can wait for it only if it is a sync file. Otherwise it is an eventfd.
    """

    fd: int
    is_sync_file: bool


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
