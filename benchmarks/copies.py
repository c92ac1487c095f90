"""Whether other copies of drama's first episode are recognised, and nothing else is.

usage: python -m benchmarks.copies     (needs the ffmpeg program)

A single shot is the hard case, since it has no cuts to go by, so each is also tried alone.
"""

import shlex
import subprocess
import tempfile
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from benchmarks.common import print_table
from fcluster_core.video import copies
from fcluster_core.video.alignment import Miniatures
from fcluster_core.video.shots import Shot, shot_at
from tests.support.films import shots_of
from tests.support.places import SHARED

ORIGINAL, ALONE_S = SHARED / "bench/drama/e01.mp4", 1.6
SMALL = "scale=640:360"
WITHOUT_MIDDLE = "select='not(between(t,50,58))',setpts=N/FRAME_RATE/TB"
COPIES = {
    "A quarter of the size, heavily compressed": "-vf scale=320:180 -crf 33",
    "Brighter, with less contrast": f"-vf {SMALL},eq=brightness=0.06:contrast=0.85:gamma=1.1",
    "At 24 frames a second, from 30": f"-vf {SMALL},fps=24",
    "Sped up by 4%, as film is for PAL": f"-vf {SMALL},settb=1/1000,setpts=N*32 -r 31.25",
    "After 5 s of black": f"-vf {SMALL},tpad=start_duration=5",
    "With 8 s cut from the middle": f'-vf "{SMALL},{WITHOUT_MIDDLE}"',
    "Letterboxed to 4:3": f"-vf {SMALL},pad=640:480:0:60",
    "Cropped to 4:3": f"-vf {SMALL},crop=480:360",
    "Its first half (no copy)": f"-vf {SMALL} -t 60",
}


def alone(shot: Shot) -> list[Shot]:
    """A shot's start, as a video of its own."""
    keyframes = shot.keyframes.during(shot.start_s, shot.start_s + ALONE_S)
    keyframes = Miniatures(keyframes.times_s - shot.start_s, keyframes.pixels)
    return [replace(shot, start_s=0, end_s=ALONE_S, keyframes=keyframes)]


def row(title: str, first: tuple[list[Shot], float], second: tuple[list[Shot], float]) -> list:
    (old, old_rate), (new, new_rate) = first, second
    stretches = copies.stretches(old_rate, new_rate)
    found = max((copies.align(old, new, s) for s in stretches), key=lambda found: found.share)
    likely = any(copies.Sketch.of(old).may_be_copy(copies.Sketch.of(new), s) for s in stretches)
    long = [shot for shot in old if shot.end_s - shot.start_s >= ALONE_S]
    singles = sum(
        copies.align(alone(shot), alone(shot_at(new, found.moved(shot.start_s) + 0.2))).share > 0
        for shot in long
    )
    is_same = "yes" if likely and found.is_same_footage else "no"
    return [title, is_same, f"{found.share:.2f}", f"{singles} of {len(long)}"]


def main(folder: Path) -> None:
    original, rows = shots_of(ORIGINAL), []
    for title, options in COPIES.items():
        command = f"ffmpeg -v error -y -i {ORIGINAL} -an -preset ultrafast {options}"
        subprocess.run([*shlex.split(command), folder / "copy.mp4"], check=True)
        rows.append(row(title, original, shots_of(folder / "copy.mp4")))
    others = [shots_of(ORIGINAL.with_stem(f"e0{n}")) for n in (2, 3, 4)]
    rows += [row(f"Episode {n} (no copy)", original, other) for n, other in enumerate(others, 2)]
    print_table(["Video", "Same footage", "Share in common", "Single shots"], rows)
    singles = [
        [alone(shot) for shot in shots if shot.end_s - shot.start_s >= ALONE_S]
        for shots, _ in (original, *others)
    ]
    pairs = [pair for episode in singles for pair in combinations(episode, 2)]
    mistaken = sum(copies.align(*pair).is_same_footage for pair in pairs)
    print(f"{mistaken} of {len(pairs)} pairs of an episode's different shots are taken for copies.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
