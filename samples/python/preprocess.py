"""One kernel from a YUV picture to ResNet's input: the middle square, resized and normalised."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl
import zcopy

if TYPE_CHECKING:
    import av

SIDE = 224

SOURCE = """
// Interpolates one channel at a point between (0, 0) and (1, 1). Its samples are `step` bytes apart.
float channel(global const uchar* first, int pitch, int step, int2 size, float2 at) {
  const float2 spot = clamp(at * convert_float2(size) - 0.5f, (float2)0, convert_float2(size - 1));
  const int2 low = convert_int2(spot), high = min(low + 1, size - 1);
  const float2 share = spot - convert_float2(low);
  global const uchar* top = first + low.y * pitch;
  global const uchar* bottom = first + high.y * pitch;
  return mix(mix((float)top[low.x * step], (float)top[high.x * step], share.x),
             mix((float)bottom[low.x * step], (float)bottom[high.x * step], share.x), share.y);
}

kernel void preprocess(global const uchar* ys, int y_offset, int y_pitch, int y_step,
                       global const uchar* us, int u_offset, int u_pitch, int u_step,
                       global const uchar* vs, int v_offset, int v_pitch, int v_step,
                       int width, int height, int chroma_height, global float* image) {
  const int side = get_global_size(0), column = get_global_id(0), row = get_global_id(1);
  const int2 luma = (int2)(width, height), chroma = (int2)((width + 1) / 2, chroma_height);
  const float2 from_middle = ((float2)(column, row) + 0.5f) / side - 0.5f;
  const float2 at = 0.5f + from_middle * (float)min(width, height) / convert_float2(luma);

  // Every picture is taken as BT.601 with limited range.
  const float y = (channel(ys + y_offset, y_pitch, y_step, luma, at) - 16) / 219;
  const float u = (channel(us + u_offset, u_pitch, u_step, chroma, at) - 128) / 224;
  const float v = (channel(vs + v_offset, v_pitch, v_step, chroma, at) - 128) / 224;
  const float3 rgb = (float3)(y + 1.402f * v, y - 0.344136f * u - 0.714136f * v, y + 1.772f * u);

  const float3 mean = (float3)(0.485f, 0.456f, 0.406f), spread = (float3)(0.229f, 0.224f, 0.225f);
  const float3 normal = (clamp(rgb, 0.0f, 1.0f) - mean) / spread;
  global float* pixel = image + row * side + column;
  pixel[0] = normal.x;
  pixel[side * side] = normal.y;
  pixel[2 * side * side] = normal.z;
}
"""

# For each of Y, U and V: its plane, its first byte in a row, and the bytes between its samples.
CHANNELS = {
    "I420": ((0, 0, 1), (1, 0, 1), (2, 0, 1)),
    "NV12": ((0, 0, 1), (1, 0, 2), (1, 1, 2)),
    "YUYV": ((0, 0, 2), (0, 1, 4), (0, 3, 4)),
}
FFMPEG_NAMES = {"yuv420p": "I420", "yuvj420p": "I420", "nv12": "NV12", "yuyv422": "YUYV"}


class Preprocess:
    def __init__(self, workspace: zcopy.Workspace) -> None:
        self._kernel = cl.Program(workspace.context, SOURCE).build().preprocess

    def __call__(
        self,
        queue: cl.CommandQueue,
        picture: "zcopy.Frame | av.VideoFrame",
        planes: tuple[Any, ...],
        image: cl.Buffer | None,
    ) -> None:
        """Launches the kernel. `planes` is what `run.kernel_args` gives for the picture."""
        name = picture.format if isinstance(picture, zcopy.Frame) else picture.format.name
        pixels = FFMPEG_NAMES.get(name, name)
        if pixels not in CHANNELS:
            raise ValueError(
                f"the pictures are {name}, and not I420, NV12 or YUYV; "
                "convert the video with ffmpeg -pix_fmt yuv420p"
            )
        arguments = []
        for plane, first, step in CHANNELS[pixels]:
            mem, offset, pitch = planes[3 * plane : 3 * plane + 3]
            arguments += [mem, np.int32(offset + first), pitch, np.int32(step)]
        chroma_height = picture.height if pixels == "YUYV" else (picture.height + 1) // 2
        sizes = map(np.int32, (picture.width, picture.height, chroma_height))
        self._kernel(queue, (SIDE, SIDE), None, *arguments, *sizes, image)
