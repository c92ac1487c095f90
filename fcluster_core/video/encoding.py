"""Writing H.264, for previews, reels and the player's segments."""

from collections.abc import Iterable
from fractions import Fraction

import av
from av.container import OutputContainer


def add_h264(
    container: OutputContainer, rate: Fraction, size: Iterable[float], options: dict[str, str]
) -> av.VideoStream:
    """Add a stream of about this width and height. 4:2:0 needs even sides."""
    stream = container.add_stream("libx264", rate=rate, options=options)
    assert isinstance(stream, av.VideoStream)
    encoder = stream.codec_context
    encoder.width, encoder.height = (max(2, round(side) // 2 * 2) for side in size)
    return stream
