"""Files and spans of files as sources of frames."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

from signloom.errors import ClipError
from signloom.media.source import Source
from signloom.pose.loading import load_tracks, source_info, stream_track
from signloom.pose.readers import is_pose_source
from signloom.pose.track import Track
from signloom.progress import progress


def open_tracks(sources: Sequence[Source], fps: float, long_s: float) -> Iterator[Iterable[Track]]:
    """Each source's poses in pieces. Iterating over the pieces may raise ClipError.

    Short videos are extracted on every core and cached. Everything else streams.
    """
    durations_s = [_video_duration_s(source) for source in sources]
    short = {i for i, length in enumerate(durations_s) if length is not None and length <= long_s}
    tracks = load_tracks([sources[index] for index in sorted(short)], fps)
    with closing(tracks):
        for index, source in enumerate(sources):
            if index in short:
                yield _alone(next(tracks))
            else:
                yield streamed(source, fps, durations_s[index])


def _video_duration_s(source: Source) -> float | None:
    """None where the source is no video, or does not say."""
    try:
        return None if is_pose_source(source) else source_info(source).duration_s
    except ClipError:
        return None  # Reading it raises the same error.


def streamed(source: Source, fps: float, duration_s: float | None) -> Iterator[Track]:
    if duration_s is None:
        yield from stream_track(source, fps)
        return
    with progress("Seconds read", round(duration_s)) as advance:
        for piece in stream_track(source, fps):
            yield piece
            advance(piece.duration_s)


def _alone(track: Track | ClipError) -> Iterator[Track]:
    if isinstance(track, ClipError):
        raise track
    yield track
