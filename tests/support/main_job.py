"""The main job as a user runs it, for an installation that is not the tests' own."""

from dataclasses import dataclass
from pathlib import Path

from fcluster_core.demo.staging import Stage, random_script
from fcluster_core.series import load_series
from fcluster_core.series.evaluate import evaluate
from fcluster_core.store.store import Store
from tests.support.places import SHARED

LEAST_F = 0.93


@dataclass
class MainJob:
    videos: Path
    options: list[str]

    @classmethod
    def prepare(cls, folder, photographs):
        """drama with the default settings. Without ../shared, staged episodes and MTCNN."""
        if SHARED.exists():
            return cls(SHARED.resolve() / "bench/drama", [])
        stage, videos = Stage(photographs), folder / "staged"
        for number in (1, 2):
            stage.film(videos / f"e{number}.mp4", random_script(list("abcdefgh"), 14, number))
        stage.write_truth(videos / "truth.csv")
        return cls(videos, ["--detector", "mtcnn"])

    def check(self, store, done):
        """`done` is the finished command, which made the series `main` in this store."""
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Warning" not in done.stderr
        opened = Store(str(store))
        series = load_series(opened, opened.require("main"))
        f = evaluate(opened, series, str(self.videos / "truth.csv"), [])["bcubed_f"]
        print(f"{done.stdout}\nB-cubed F on {self.videos.name}: {f:.3f}")
        assert f >= LEAST_F
