"""PyTorch's tensors. scripts/test-wheel runs these where PyTorch is installed."""

import numpy as np
import pytest
import zcopy

torch = pytest.importorskip("torch")

# The C library gives so large a block back to the system as it is freed.
COUNT = 10 << 20
MOVES = {
    "share": lambda tensor: tensor.share_memory_(),
    "resize": lambda tensor: tensor.resize_(2 * COUNT),
    "set": lambda tensor: tensor.set_(tensor.clone()),
}


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("then", ["run", "release"])
def test_bound_tensor_is_followed_when_it_moves(workspace, add, move, then):
    x, y = (torch.zeros(COUNT, dtype=torch.int32) for _ in range(2))
    with zcopy.Io(workspace) as io:
        io.set_input("x", x)
        io.set_output("y", y)
        with io.run() as run:
            add(run["x"], run["y"], COUNT, 1)
        MOVES[move](x).fill_(5)
        MOVES[move](y)
        if then == "run":
            with io.run() as run:
                add(run["x"], run["y"], COUNT, 1)
    assert (y[:COUNT] == (6 if then == "run" else 1)).all()


@pytest.mark.parametrize("move", ["share", "resize"])
def test_wrapped_tensor_cannot_move(workspace, add, move):
    x = torch.zeros(COUNT, dtype=torch.int32)
    with workspace.wrap(x) as buffer:
        with pytest.raises(RuntimeError, match="is wrapped|not resizable"):
            MOVES[move](x)
        add(buffer.mem, buffer.mem, COUNT, 1)
    assert (x[:COUNT] == 1).all()
    del buffer
    assert x.share_memory_().is_shared()


def test_wrapped_tensor_keeps_its_old_memory_after_set(workspace, add):
    x = torch.zeros(COUNT, dtype=torch.int32).share_memory_()
    buffer = workspace.wrap(x)
    x.set_(torch.ones(1, dtype=torch.int32))
    add(buffer.mem, buffer.mem, COUNT, 3)
    with buffer.map("read") as values:
        assert (values == 3).all()


def test_lazy_views_are_refused(workspace):
    values = torch.ones(8, dtype=torch.complex64)
    for lazy in (values.conj(), torch._neg_view(torch.ones(8))):
        with pytest.raises(zcopy.Error, match="resolve_neg"):
            zcopy.Io(workspace).set_input("x", lazy)
        with workspace.wrap(lazy.resolve_neg().resolve_conj()).map("read") as seen:
            np.testing.assert_array_equal(seen, lazy.tolist())
