"""Time and memory on long, large and crowded video.

usage: python -m benchmarks.extremes [CASE ...]          (needs the ffmpeg program)

`once` and `ten-times` are drama's episodes joined into one file at 360p, once and ten times over.
"""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import FCLUSTER, measure, print_table
from fcluster_core.demo.photographs import load_photographs
from tests.support.checks import rows
from tests.support.facenet_weights import casia_weights
from tests.support.places import CACHE, SHARED

EPISODES = sorted(SHARED.glob("bench/drama/*.mp4"))
LARGE = {"1080p": "1920:1080", "4k": "3840:2160"}
CASES = (*LARGE, "crowd", "one-shot", "once", "ten-times")
H264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p"


def ffmpeg(arguments: str, folder: Path) -> None:
    command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *shlex.split(arguments)]
    subprocess.run(command, cwd=folder, check=True)


def make(case: str, folder: Path) -> None:
    """Write v.mp4."""
    faces = [face for own in load_photographs(CACHE / "fcluster").values() for face in own]
    if case in LARGE:  # Both are long enough to be tracked in chunks.
        source = shlex.quote(str(EPISODES[0]))
        ffmpeg(f"-i {source} -t 60 -an -vf scale={LARGE[case]} {H264} v.mp4", folder)
    elif case == "crowd":
        small = [cv2.resize(face, (82, 100)) for face in faces[:105]]
        wall = np.vstack([np.hstack(small[row * 15 : row * 15 + 15]) for row in range(7)])
        cv2.imwrite(str(folder / "still.png"), wall)
        drifting = "pad=1320:720:40:10,crop=1280:720:2*t:0"
        ffmpeg(f"-loop 1 -i still.png -t 10 -vf {drifting} {H264} v.mp4", folder)
    elif case == "one-shot":
        cv2.imwrite(str(folder / "still.png"), np.pad(faces[0], [(64, 64), (134, 134), (0, 0)]))
        swaying = "crop=320:180:20+15*sin(t*PI/5):30"
        ffmpeg(f"-loop 1 -i still.png -t 10 -vf {swaying} {H264} part.mp4", folder)
        ffmpeg("-stream_loop 359 -i part.mp4 -c copy v.mp4", folder)
    else:
        (folder / "list.txt").write_text("".join(f"file '{path}'\n" for path in EPISODES))
        ffmpeg(f"-f concat -safe 0 -i list.txt -an -vf scale=-2:360 {H264} part.mp4", folder)
        ffmpeg(f"-stream_loop {9 * (case == 'ten-times')} -i part.mp4 -c copy v.mp4", folder)


def row(case: str) -> list[object]:
    with tempfile.TemporaryDirectory() as temporary:
        make(case, folder := Path(temporary))
        video, store = folder / "v.mp4", folder / "store"
        cost = measure(*FCLUSTER, "run", video, "--store", store, "--weights", casia_weights())
        (episode,) = rows(store, "v", "episodes")
        size = f"{episode['width']}×{episode['height']}, {episode['duration_s']:.0f} s"
        counts = (len(rows(store, "v", table)) for table in ("clusters", "people"))
        return [case, size, episode["status"], *counts, round(cost.seconds), f"{cost.peak_gb:.2f}"]


if __name__ == "__main__":
    header = ["", "Video", "Status", "Tubes", "People", "Seconds", "Peak GB"]
    print_table(header, map(row, sys.argv[1:] or CASES))
