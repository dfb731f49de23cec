"""The plain PyAV that classify.py needs: the pictures of a video file."""

from collections.abc import Iterator

import av


class VideoFile:
    def __init__(self, path: str) -> None:
        self._path = path
        try:
            self._file = av.open(path)
        except av.FFmpegError as error:
            raise self._refusal(f"cannot be opened ({error.strerror})") from None
        if not self._file.streams.video:
            self.close()
            raise self._refusal("has no video stream")

    def __iter__(self) -> Iterator[av.VideoFrame]:
        try:
            yield from self._file.decode(video=0)
        except av.FFmpegError as error:
            raise self._refusal(f"cannot be decoded ({error.strerror})") from None

    def give_back_oldest(self) -> None:
        """A camera needs this. A decoder has its memory back when nothing refers to the picture."""

    def close(self) -> None:
        self._file.close()

    def _refusal(self, problem: str) -> OSError:
        return OSError(f"'{self._path}' {problem}; name a video that FFmpeg can play, or a camera")
