"""PyTorch's tensors, whose memory can move or be lazily changed under a shared view."""

import sys
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any, NoReturn

from numpy.typing import NDArray

from zcopy import _dlpack, _native
from zcopy._errors import BadValue, Error

_SHARING = ("share_memory_", "_share_fd_cpu_", "_share_filename_cpu_")
# By the id of a storage whose moves are forbidden.
_pins: Counter[int] = Counter()
# By the id of a borrowing storage.
_holders: weakref.WeakValueDictionary[int, NDArray[Any]] = weakref.WeakValueDictionary()


def is_tensor(source: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(source, torch.Tensor)


def view_of(tensor: Any) -> NDArray[Any]:
    """The tensor's memory as an array. It keeps the storage, even if the tensor gets another."""
    if tensor.is_neg() or tensor.is_conj():
        raise BadValue(
            "the tensor is a lazily negated or conjugated view, so its memory has other values; "
            "pass tensor.resolve_neg().resolve_conj(), which copies it",
            "ZCOPY_ERROR_UNSUPPORTED",
        )
    return _native.array_keeping(_dlpack.view_of(tensor), tensor.untyped_storage())


def watch(tensor: Any) -> Callable[[], bool]:
    """A function that says whether the tensor now has other memory."""

    def place() -> tuple[object, ...]:
        # A storage that has moved away and back has other pages at the same address.
        storage = tensor.untyped_storage()
        return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype, storage.nbytes()

    first = place()
    return lambda: place() != first


def pin(tensor: Any, holder: NDArray[Any]) -> None:
    """Keeps the tensor's memory where it is for as long as `holder`, its `view_of`, lives.

    Resizing or sharing a storage frees its memory, whoever else has a reference. So the storage is
    put out of reach: the tensor gets one that only borrows the memory, and its own back afterwards.
    A storage that other tensors have too cannot be put out of reach, and must itself refuse to move.
    """
    storage = tensor.untyped_storage()
    owners = [tensor] if tensor._base is None else [tensor, tensor._base]
    first_holder = _holders.get(id(storage))
    if first_holder is not None:
        # The storage is a borrowing one already, and must stay that until this holder has gone too.
        weakref.finalize(holder, lambda _: None, first_holder)
    elif storage.is_shared() or not _has_only(storage, owners):
        _forbid_moves(storage, holder)
    else:
        borrowed = sys.modules["torch"].from_dlpack(_bytes_of(storage)).untyped_storage()
        _holders[id(borrowed)] = holder
        _give(owners, borrowed)
        # Sharing that one would be safe, but would leave the tensor without the kernels' results.
        _forbid_moves(borrowed, holder)
        weakref.finalize(holder, _give_back, list(map(weakref.ref, owners)), borrowed, storage)


def _bytes_of(storage: Any) -> Any:
    torch = sys.modules["torch"]
    return torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage)


def _has_only(storage: Any, tensors: list[Any]) -> bool:
    # The storage's Python object counts as one.
    users: int = sys.modules["torch"]._C._storage_Use_Count(storage._cdata)
    return users == len(tensors) + 1


def _give(tensors: list[Any], storage: Any) -> None:
    for tensor in tensors:
        with sys.modules["torch"].inference_mode(tensor.is_inference()):
            place = tensor.storage_offset(), tensor.shape, tensor.stride()
            tensor.data = tensor.new_empty(0).set_(storage, *place)


def _give_back(owners: list[weakref.ref[Any]], borrowed: Any, storage: Any) -> None:
    alive = [tensor for owner in owners if (tensor := owner()) is not None]
    borrowers = [tensor for tensor in alive if tensor.untyped_storage() is borrowed]
    # If a view has been made meanwhile, they must go on sharing one storage.
    if _has_only(borrowed, borrowers):
        _give(borrowers, storage)


def _forbid_moves(storage: Any, holder: object) -> None:
    # PyTorch never again resizes a storage that NumPy has seen.
    _bytes_of(storage).numpy()
    _pins[id(storage)] += 1
    if not storage.is_shared():
        vars(storage).update(dict.fromkeys(_SHARING, _refuse_to_move))
    weakref.finalize(holder, _allow_sharing, storage)


def _refuse_to_move(*_: object, **__: object) -> NoReturn:
    raise Error(
        "the tensor is wrapped, so its memory cannot move; release the zcopy.Buffer, and drop its "
        "views and the arrays of its maps",
        "ZCOPY_ERROR_WRONG_OWNER",
    )


def _allow_sharing(storage: Any) -> None:
    _pins[id(storage)] -= 1
    if not _pins[id(storage)]:
        del _pins[id(storage)]
        for name in _SHARING:
            vars(storage).pop(name, None)
