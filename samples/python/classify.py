"""Labels the frames of a video or a camera with ResNet-18. export_resnet.py writes the model."""

import os
import sys
from contextlib import closing, suppress
from pathlib import Path

import tvm
import zcopy.tvm
from preprocess import Preprocess
from v4l2_camera import Camera
from video_file import VideoFile

SLOTS = 2


def classify(folder: str, path: str, log_path: str = os.devnull) -> None:
    if not all(Path(folder, name).is_file() for name in ("model.so", "labels.txt")):
        sys.exit(f"'{folder}' holds no model; write one with export_resnet.py")
    workspace = zcopy.tvm.workspace()
    source = Camera(workspace, path, SLOTS) if Path(path).is_char_device() else VideoFile(path)
    preprocess = Preprocess(workspace)
    images = [workspace.allocate((1, 3, 224, 224), use="intermediate") for _ in range(SLOTS)]
    scores = zcopy.empty((1, 1000))
    labels = Path(folder, "labels.txt").read_text("utf-8").splitlines()
    model = zcopy.tvm.Model(tvm.runtime.load_module(f"{folder}/model.so"))
    model.set_weights(zcopy.Weights(workspace, f"{folder}/model.safetensors"))
    model.set_output_zero_copy(0, scores)

    def label(slot: zcopy.Slot, error: zcopy.Error | None) -> None:
        source.give_back_oldest()
        if error is not None:
            raise error
        model.set_input("image", images[slot.index])  # It stays on the device.
        model.run()
        print(*scores[0], file=log, flush=True)
        print(f"\rframe {slot.step}: {labels[scores.argmax()]:60.60}", end="", flush=True)

    with closing(source), open(log_path, "w") as log, zcopy.Ring(workspace, SLOTS, label) as ring:
        for picture in source:
            slot = ring.take()  # If every slot is busy, this first labels the oldest.
            slot.io.set_input("frame", picture)
            with ring.submit() as run:
                preprocess(slot.queue, picture, run.kernel_args("frame"), images[slot.index].mem)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit("usage: classify.py MODEL-FOLDER VIDEO-OR-CAMERA [SCORES.txt]")
    try:
        with suppress(KeyboardInterrupt):
            classify(*sys.argv[1:])
    except (OSError, ValueError, zcopy.Error) as failure:
        sys.exit(str(failure))
    finally:
        print()
