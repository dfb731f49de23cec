"""PyTorch's tensors, whose memory can move or be lazily changed under a shared view."""

import sys
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any, NoReturn

from zcopy._errors import Error

_SHARING = ("share_memory_", "_share_fd_cpu_", "_share_filename_cpu_")
_pins: Counter[int] = Counter()


def is_tensor(source: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(source, torch.Tensor)


def refuse_lazy(tensor: Any) -> None:
    if tensor.is_neg() or tensor.is_conj():
        raise Error(
            "the tensor is a lazily negated or conjugated view, so its memory has other values; "
            "pass tensor.resolve_neg().resolve_conj(), which copies it",
            "ZCOPY_ERROR_UNSUPPORTED",
        )


def watch(tensor: Any) -> Callable[[], bool]:
    """A function that says whether the tensor now has other memory."""

    def place() -> tuple[object, ...]:
        # A storage that has moved away and back has other pages at the same address.
        storage = tensor.untyped_storage()
        return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype, storage.nbytes()

    first = place()
    return lambda: place() != first


def _refuse_to_move(*_: object, **__: object) -> NoReturn:
    raise Error(
        "the tensor is wrapped, so its memory cannot move; release the zcopy.Buffer, and drop its views "
        "and the arrays of its maps",
        "ZCOPY_ERROR_WRONG_OWNER",
    )


def _unpin(storage: Any) -> None:
    _pins[id(storage)] -= 1
    if not _pins[id(storage)]:
        del _pins[id(storage)]
        for name in _SHARING:
            vars(storage).pop(name, None)


def pin(tensor: Any, holder: object) -> None:
    """Keeps the tensor's memory where it is for as long as `holder` lives."""
    storage = tensor.untyped_storage()
    # PyTorch never resizes a storage that NumPy has seen.
    tensor.new_empty(0, dtype=sys.modules["torch"].uint8).set_(storage).numpy()
    _pins[id(storage)] += 1
    if not storage.is_shared():
        vars(storage).update(dict.fromkeys(_SHARING, _refuse_to_move))
    weakref.finalize(holder, _unpin, storage)
