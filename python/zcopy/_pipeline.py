"""zcopy.Pipeline."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from zcopy import _checks, _native
from zcopy._arrays import not_dense
from zcopy._buffer import Buffer
from zcopy._copies import buffer_or_array, native_of
from zcopy._errors import BadType, BadValue
from zcopy._opencl import queue_from
from zcopy._values import Access, access_code
from zcopy._workspace import Workspace, native_workspace

if TYPE_CHECKING:
    import pyopencl as cl


@dataclass(frozen=True)
class Chunk:
    """Some items of a pipeline's run. Launch on `queue`; each of `mems` starts at the first item."""

    queue: cl.CommandQueue
    mems: list[cl.Buffer]
    first_item: int
    items: int


class Pipeline:
    """Runs kernels over large arrays in chunks, with upload, compute and download overlapped.

    Zero means the default for `chunk_items`, the most items in a chunk, and for `streams`.
    """

    def __init__(self, workspace: Workspace, *, chunk_items: int = 0, streams: int = 0) -> None:
        self._sizes = _checks.size(chunk_items, "chunk_items"), _checks.size(streams, "streams")
        self._native = _native.Pipeline(native_workspace(workspace), *self._sizes)

    def __repr__(self) -> str:
        chunk_items, streams = (number or "default" for number in self._sizes)
        return f"<zcopy.Pipeline with chunk_items {chunk_items} and streams {streams}>"

    def run(
        self,
        enqueue: Callable[[Chunk], object],
        *,
        inputs: Sequence[object] = (),
        outputs: Sequence[object] = (),
        inouts: Sequence[object] = (),
    ) -> None:
        """Calls `enqueue` for each chunk, and waits until the outputs are current.

        Items are the entries of the first axis of each array or `Buffer`. A chunk's `mems` has the
        inputs, then the outputs, then the arrays that are both.
        """
        _checks.function(enqueue, "enqueue")
        groups: dict[Access, Sequence[object]] = {
            "read": inputs,
            "overwrite": outputs,
            "read-write": inouts,
        }
        if not all(isinstance(group, list | tuple) for group in groups.values()):
            raise BadType("inputs, outputs and inouts are lists; put a single array in one")
        arrays = [
            (buffer_or_array(memory, writable=access != "read"), access_code(access))
            for access, group in groups.items()
            for memory in group
        ]
        for array, _ in arrays:
            if not isinstance(array, Buffer) and not array.flags.c_contiguous:
                raise not_dense(array, "it is")
        lengths = {array.shape[:1] for array, _ in arrays}
        if len(lengths) != 1 or () in lengths:
            shapes = [array.shape for array, _ in arrays]
            raise BadValue(f"the shapes are {shapes}; pass arrays whose first axes have one length")
        (items,) = lengths.pop()
        if items:
            self._native.run(
                [(native_of(array), array.nbytes // items, access) for array, access in arrays],
                items,
                lambda queue, *rest: enqueue(Chunk(queue_from(queue), *rest)),
            )
