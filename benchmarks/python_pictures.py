"""A decoded 1080p picture from PyAV to a kernel, beside PyOpenCL. ZCOPY_DEVICE picks the device.

The kernel reads every byte once, and the step ends when its small result is on the host.
"""

import argparse
import itertools
import sys
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import av
import numpy as np
import pyopencl as cl
import zcopy
from numpy.typing import NDArray
from python_race import race

WIDTH, HEIGHT, PICTURES = 1920, 1080, 12
# Each work-item adds up 64 by 8 pixels, with their chroma.
GRID = WIDTH // 64, HEIGHT // 8
SOURCE = """
uint total(global const uchar* plane, int pitch, int columns, int rows) {
  plane += get_global_id(1) * rows * pitch + get_global_id(0) * columns;
  uint16 sums = 0;
  for (int y = 0; y < rows; ++y)
    for (int x = 0; x < columns; x += 16) sums += convert_uint16(vload16(0, plane + y * pitch + x));
  const uint4 four = sums.s0123 + sums.s4567 + sums.s89ab + sums.scdef;
  return four.x + four.y + four.z + four.w;
}
kernel void blocks(global const uchar* y, int y_offset, int y_pitch,
                   global const uchar* u, int u_offset, int u_pitch,
                   global const uchar* v, int v_offset, int v_pitch, global uint* sums) {
  sums[get_global_id(1) * get_global_size(0) + get_global_id(0)] = total(y + y_offset, y_pitch, 64, 8) +
      2 * total(u + u_offset, u_pitch, 32, 4) + 3 * total(v + v_offset, v_pitch, 32, 4);
}"""

workspace = zcopy.Workspace()
queue = workspace.queue
kernel = cl.Program(workspace.context, SOURCE).build().blocks
kernel.set_scalar_arg_dtypes([None, np.int32, np.int32] * 3 + [None])

Contender = Callable[[Any], NDArray[Any]]


def decoded_pictures() -> list[Any]:
    encoder: Any = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = WIDTH, HEIGHT, "yuv420p"
    encoder.time_base, encoder.options = Fraction(1, 25), {"preset": "ultrafast"}
    ramps = (np.arange(HEIGHT * 3 // 2)[:, None] + np.arange(WIDTH) // 3).astype(np.uint8)
    sources = [av.VideoFrame.from_ndarray(ramps + 7 * i, "yuv420p") for i in range(PICTURES)]
    packets = [packet for source in [*sources, None] for packet in encoder.encode(source)]
    decoder: Any = av.CodecContext.create("h264", "r")
    return [picture for packet in [*packets, None] for picture in decoder.decode(packet)]


def expected_sums(picture: Any) -> NDArray[Any]:
    rows = picture.to_ndarray().astype(np.uint32)
    luma = rows[:HEIGHT].reshape(GRID[1], 8, GRID[0], 64).sum((1, 3))
    u, v = rows[HEIGHT:].reshape(2, GRID[1], 4, GRID[0], 32).sum((2, 4))
    sums: NDArray[Any] = luma + 2 * u + 3 * v
    return sums


def device_buffer(nbytes: int) -> cl.Buffer:
    return cl.Buffer(workspace.context, cl.mem_flags.READ_WRITE, nbytes)


def with_pyopencl(upload: Callable[[Any], tuple[list[Any], object]]) -> Contender:
    sums = np.empty(GRID[::-1], np.uint32)
    result = device_buffer(sums.nbytes)

    def step(picture: Any) -> NDArray[Any]:
        # Dropping the events of the copies would wait for them.
        arguments, _events = upload(picture)
        kernel(queue, GRID, None, *arguments, result)
        cl.enqueue_copy(queue, sums, result)
        return sums

    return step


def by_to_ndarray() -> Contender:
    luma = WIDTH * HEIGHT
    mem = device_buffer(luma * 3 // 2)
    arguments = [mem, 0, WIDTH, mem, luma, WIDTH // 2, mem, luma * 5 // 4, WIDTH // 2]
    return with_pyopencl(
        lambda picture: (
            arguments,
            cl.enqueue_copy(queue, mem, picture.to_ndarray(), is_blocking=False),
        )
    )


def by_copies_of_planes() -> Contender:
    mems = [device_buffer(2 * WIDTH * HEIGHT) for _ in range(3)]

    def upload(picture: Any) -> tuple[list[Any], object]:
        arguments, events = [], []
        for mem, plane in zip(mems, picture.planes, strict=True):
            events.append(cl.enqueue_copy(queue, mem, plane, is_blocking=False))
            arguments += [mem, 0, plane.line_size]
        return arguments, events

    return with_pyopencl(upload)


def with_zcopy(bindable: Callable[[Any], object]) -> Contender:
    io, sums = zcopy.Io(workspace), zcopy.empty(GRID[::-1], np.uint32)
    io.set_output("sums", sums)

    def step(picture: Any) -> NDArray[Any]:
        io.set_input("picture", bindable(picture))
        with io.run() as run:
            kernel(queue, GRID, None, *run.kernel_args("picture"), run["sums"])
        return sums

    return step


def in_turn(contender: Contender, pictures: list[Any]) -> Callable[[], object]:
    turns = itertools.cycle(pictures)
    return lambda: contender(next(turns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="how long to time them")
    seconds = parser.parse_args().seconds
    contenders = {
        "to_ndarray and a copy": by_to_ndarray(),
        "a copy of each plane": by_copies_of_planes(),
        "zcopy, the VideoFrame": with_zcopy(lambda picture: picture),
        "zcopy, Frame.from_av": with_zcopy(lambda picture: zcopy.Frame.from_av(workspace, picture)),
    }
    # Each has pictures of its own, so that none finds memory that another has wrapped or cached.
    steps, copied = {}, {}
    for name, contender in contenders.items():
        pictures = decoded_pictures()
        before = workspace.counters()
        if not all(np.array_equal(contender(one), expected_sums(one)) for one in pictures):
            sys.exit(f"'{name}' gave a wrong result")
        copied[name] = (workspace.counters().bytes_uploaded - before.bytes_uploaded) // PICTURES
        steps[name] = in_turn(contender, pictures)
    rows = race(steps, seconds)
    print(workspace.device_name)
    for row in rows:
        name, time = row["name"], row["median_us"]
        uploads = f", {copied[name]} bytes uploaded" if name.startswith("zcopy") else ""
        print(
            f"  {name:22} {time:7.0f} us, {rows[0]['median_us'] / time:.2f} times as fast{uploads}"
        )


if __name__ == "__main__":
    main()
