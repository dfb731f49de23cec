"""PyTorch's tensors. scripts/test-wheel runs these where PyTorch is installed."""

import numpy as np
import pytest
import zcopy
from waiting import eventually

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


def can_resize(tensor):
    """A driver may let go of the memory a moment after the release."""
    return eventually(lambda: tensor.untyped_storage().resizable())


@pytest.mark.parametrize("part", [np.s_[:], np.s_[1024:]])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_wrapped_tensor_is_as_capable_afterwards(workspace, add, part, mode):
    with mode():
        x = torch.zeros(COUNT, dtype=torch.int32)
    with workspace.wrap(x if part == np.s_[:] or x.is_inference() else x[part]) as buffer:
        with mode(), pytest.raises(RuntimeError, match="not resizable"):
            x.resize_(2 * COUNT)
        with pytest.raises(zcopy.Error, match="is wrapped"):
            x.share_memory_()
        add(buffer.mem, buffer.mem, 1024, 1)
    assert can_resize(x)
    with mode():
        assert x.resize_(2 * COUNT)[:COUNT].sum() == 1024
        assert x.share_memory_().is_shared()


def test_tensor_that_is_wrapped_twice_is_pinned_until_both_have_gone(workspace):
    x = torch.zeros(1024)
    address = x.data_ptr()
    first, second = workspace.wrap(x, "read"), workspace.wrap(x, "read")
    first.release()
    assert not x.untyped_storage().resizable()
    second.release()
    assert can_resize(x) and x.data_ptr() == address


def test_view_that_is_made_meanwhile_goes_on_sharing_the_memory(workspace):
    x = torch.zeros(COUNT, dtype=torch.int32)
    with workspace.wrap(x):
        view = x[5:]
    x.share_memory_().fill_(3)
    assert (view == 3).all()


@pytest.mark.parametrize("move", ["share", "resize"])
def test_other_view_of_a_wrapped_tensor_cannot_move_it(workspace, add, move):
    x = torch.zeros(COUNT, dtype=torch.int32)
    other = x[:]
    with workspace.wrap(x) as buffer:
        with pytest.raises(RuntimeError, match="is wrapped|not resizable"):
            MOVES[move](other)
        add(buffer.mem, buffer.mem, COUNT, 1)
    assert (x[:COUNT] == 1).all()
    assert eventually(lambda: vars(x.untyped_storage()) == {})
    assert x.share_memory_().is_shared()


def test_handle_keeps_a_tensors_memory_after_set(workspace, add):
    own = zcopy.Workspace(queue=workspace.queue, kernel_alignment=4)
    x = torch.zeros(COUNT, dtype=torch.int32)
    with zcopy.Io(own) as io:
        io.set_inout("x", x)
        with io.run() as run:
            kept = run["x"]
    x.set_(torch.ones(1, dtype=torch.int32))
    add(kept, kept, COUNT, 1).wait()
    assert x.tolist() == [1]


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_complex32_binds_and_a_tensor_that_cannot_be_shared_is_refused(workspace, add):
    x, io = torch.arange(1024, dtype=torch.int32), zcopy.Io(workspace)
    io.set_inout("x", x.view(torch.complex32))
    for bad in (torch.ones(4, requires_grad=True), torch.ones(4).to_sparse(), x.to("meta")):
        with pytest.raises(zcopy.Error):
            io.set_inout("x", bad)
    with io.run() as run:
        add(run["x"], run["x"], 1024, 1)
    assert x.tolist() == list(range(1, 1025))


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
