"""Video whose shape changes midway, as when a broadcast goes from 16:9 to 4:3."""

import math

from av import VideoFrame
from av.filter import Graph

TOLERANCE = 0.025
"""Standard-definition sizes such as 704 and 720 wide are this far apart, and mean one shape."""


class Reshaper:
    """Adds black bars, so that every frame has the first one's shape and no face is stretched."""

    def __init__(self) -> None:
        self._first: float | None = None
        self._graph: tuple[object, Graph] | None = None

    def __call__(self, frame: VideoFrame, pixel_aspect: float) -> VideoFrame:
        """The frame, with bars if it needs any."""
        shape = frame.width * pixel_aspect / frame.height
        self._first = self._first or shape
        wider = shape / self._first
        if abs(math.log(wider)) < TOLERANCE:
            return frame
        key = frame.width, frame.height, frame.format.name, wider
        if not self._graph or self._graph[0] != key:
            self._graph = key, _fitting(frame, wider)
        self._graph[1].vpush(frame)
        return self._graph[1].vpull()


def _fitting(frame: VideoFrame, wider: float) -> Graph:
    """The padded frame is scaled to the original's size, so it cannot exceed the size limit."""
    width, height = (
        max(2, round(side * min(1, factor)) // 2 * 2)
        for side, factor in ((frame.width, wider), (frame.height, 1 / wider))
    )
    graph = Graph()
    graph.link_nodes(
        graph.add_buffer(
            width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base
        ),
        graph.add("scale", f"{width}:{height}:interl=-1"),
        graph.add("pad", f"{max(2, frame.width)}:{max(2, frame.height)}:-1:-1"),
        graph.add("buffersink"),
    ).configure()
    return graph
