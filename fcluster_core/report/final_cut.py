"""A cut as Final Cut Pro 7 XML."""

from collections.abc import Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from fcluster_core.report.cut import FIRST_TIMECODE, Event, Source, one_line


def to_final_cut(title: str, events: Sequence[Event]) -> bytes:
    """The format has a track for each channel of sound, and knows only the standard rates."""
    events = [replace(event, source=_at_standard_rate(event.source)) for event in events]
    # A clip lasts whole frames of the sequence. At the highest rate, the nearest such length is
    # still nearest to the right number of the source's frames.
    lead = max((event.source for event in events), key=lambda source: source.rate)
    tracks = [Element("track") for _ in range(1 + max(event.source.channels for event in events))]
    files: dict[str, str] = {}
    start = 0
    for number, event in enumerate(events):
        end = start + round(len(event.frames) * lead.rate / event.source.rate)
        ids = [f"clipitem-{len(tracks) * number + n + 1}" for n in range(1 + event.source.channels)]
        for channel, clip_id in enumerate(ids):
            clip = SubElement(tracks[channel], "clipitem", id=clip_id, frameBlend="FALSE")
            clip.extend([*_clip(event, start, end), _file(event.source, files)])
            if channel:
                clip.append(_node("sourcetrack", mediatype="audio", trackindex=channel))
            clip.extend(_node("link", linkclipref=linked) for linked in ids)
        start = end
    video = _node("video", _node("format", _picture(lead)), tracks[0])
    sequence = _node(
        "sequence",
        _rate(lead),
        _timecode(lead, lead.timecode.frame(FIRST_TIMECODE)),
        _node("media", video, _node("audio", *tracks[1:])),
        name=one_line(title),
        duration=start,
    )
    sequence.set("id", "sequence-1")
    root = Element("xmeml", version="4")
    root.append(_node("project", _node("children", sequence), name=one_line(title)))
    indent(root)
    return tostring(root, "UTF-8", xml_declaration=True)


def _at_standard_rate(source: Source) -> Source:
    if source.rate == source.standard_rate:
        return source
    return replace(source, video=replace(source.video, frame_rate=source.standard_rate))


def _clip(event: Event, start: int, end: int) -> list[Element]:
    """`start` and `end` count the sequence's frames, and `in` and `out` count the file's."""
    source, frames = event.source, event.frames
    first = frames.start - source.frames.start
    points = {"start": start, "end": end, "in": first, "out": first + len(frames)}
    name = one_line(source.clip_name)
    return [*_node("clipitem", _rate(source), name=name, duration=len(frames), **points)]


def _file(source: Source, files: dict[str, str]) -> Element:
    """A file is described where it is first used. Later clips give only its id, from `files`."""
    if source.episode in files:
        return Element("file", id=files[source.episode])
    timecode = _timecode(source, source.frames.start)
    timecode.append(_node("reel", name=source.reel))
    media = _node("media", _node("video", _picture(source)))
    if source.channels:
        media.append(_node("audio", channelcount=source.video.sound_channels or source.channels))
    file = _node(
        "file",
        _rate(source),
        timecode,
        media,
        name=one_line(source.clip_name),
        pathurl=source.url,
        duration=len(source.frames),
    )
    file.set("id", files.setdefault(source.episode, f"file-{len(files) + 1}"))
    return file


def _rate(source: Source) -> Element:
    base = source.timecode.base
    return _node("rate", timebase=base, ntsc="FALSE" if source.rate == base else "TRUE")


def _timecode(source: Source, frame: int) -> Element:
    label, counting = source.timecode.label(frame), "DF" if source.timecode.drop else "NDF"
    return _node("timecode", _rate(source), string=label, frame=frame, displayformat=counting)


def _picture(source: Source) -> Element:
    width, height = source.video.width, source.video.height
    return _node("samplecharacteristics", width=width, height=height, pixelaspectratio="square")


def _node(tag: str, /, *children: Element, **texts: object) -> Element:
    """An element that holds an element for each of the texts, and then the children."""
    node = Element(tag)
    for name, text in texts.items():
        SubElement(node, name).text = str(text)
    node.extend(children)
    return node
