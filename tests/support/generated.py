"""Episodes with generated embeddings: what tracking and embedding would leave in a store."""

import hashlib

import numpy as np
import pyarrow as pa
import torch

from fcluster_core.arrays import unit
from fcluster_core.cast.model import TUBES
from fcluster_core.embedding.embedded import Embedded
from fcluster_core.fingerprint import fingerprint
from fcluster_core.series.choices import Choices, resolve
from fcluster_core.store import schemas
from fcluster_core.store.episodes import write_embeddings
from fcluster_core.store.kinds import EpisodeFile
from fcluster_core.store.manifest import Episode
from fcluster_core.store.models import load_embedder
from fcluster_core.store.parquet import appending, write_table
from fcluster_core.store.store import Store
from fcluster_core.tubes.crops import Crop
from fcluster_core.tubes.detector import Face
from fcluster_core.tubes.pyramid import Pyramid
from fcluster_core.video.info import VideoInfo

SIZE, RATE = 512, 5
TUBE_SPREAD, CROP_SPREAD = 0.65, 0.4
"""These give tubes of one person a cosine distance near 0.35, as in real footage."""
COMMON = 0.3
"""What all faces share, which puts strangers near 0.9."""


def direction(name):
    seed = int(fingerprint(name), 16)
    return unit(np.random.default_rng(seed).normal(size=SIZE))


class Generator:
    """Writes episodes of a series. `characters` gives each tube's true character."""

    def __init__(self, store, series, weights, crops=2, **settings):
        self.store, self.series, self.crops = Store(str(store)), series, crops
        self.characters = {}
        data = weights.read_bytes()
        sha256 = hashlib.sha256(data).hexdigest()
        self.store.keep_weights(sha256, data)
        self.recipe = resolve(Choices(detector="mtcnn", **settings), None, (weights.name, sha256))
        embedder = load_embedder(self.store, self.recipe, torch.device("cpu"))
        nothing = Embedded(np.zeros(0), np.zeros((0, 1792), np.float16), np.zeros(0))
        layer = embedder.trainable("last-layer", nothing, list).network[-1]
        self._bias = layer.bias.detach().numpy()
        self._inverse = np.linalg.pinv(layer.weight.detach().numpy(), rcond=1e-3)
        noise = (
            np.random.default_rng(0)
            .integers(0, 255, (12, 12, 3), np.uint8)
            .repeat(8, 0)
            .repeat(8, 1)
        )
        face = Face(np.array([24.0, 24, 72, 72]), 1.0, np.full((5, 2), 48.0))
        self._crop = Crop.cut(Pyramid(noise), 0, face)

    def episode(self, name, script):
        """Write an episode from a script, a second for each shot, and return its record."""
        key = fingerprint(self.series, name, script)
        record = Episode(
            source=f"/videos/{name}.mp4",
            sha256=key,
            status="ok",
            video=VideoInfo(RATE * len(script), len(script), RATE, None, 640, 360, None),
            tracking_key=key,
            embedder_key=self.recipe.embedder_key,
            tubes=sum(map(len, script)),
        )
        kinds = [kind for kind in EpisodeFile if kind is not EpisodeFile.DONE]
        files = {kind: record.path_for(kind, self.series, name) for kind in kinds}
        tubes, faces = [], []
        for shot, cast in enumerate(script):
            ids = ["t" + fingerprint(key, shot, place, length=15) for place in range(len(cast))]
            self.characters.update(zip(ids, cast, strict=True))
            for place, tube in enumerate(ids):
                others = ids[place + 1 :]
                timing = {"episode": name, "shot": shot, "start_s": shot, "end_s": shot + 1}
                together = {"seen_with": others, "shared_frames": [RATE] * len(others)}
                tubes.append({"tube_id": tube, "merit": 1, **timing, **together})
                box = {"x1": 200 * place, "y1": 50, "x2": 200 * place + 80, "y2": 130}
                faces += [
                    {"tube_id": tube, "frame": f, "time_s": f / RATE, "score": 1, "detected": True}
                    | box
                    for f in range(RATE * shot, RATE * (shot + 1))
                ]
        shots = [
            {"shot": s, "start_s": s, "end_s": s + 1, "signature": bytes(16 * 9 * 3)}
            for s in range(len(script))
        ]
        for kind, rows, schema in [
            ("tubes", tubes, TUBES),
            ("faces", faces, schemas.FACES),
            ("shots", shots, schemas.SHOTS),
        ]:
            write_table(self.store, files[kind], pa.Table.from_pylist(rows, schema), schema)

        step, random = 64 // self.crops, np.random.default_rng(int(key, 16))
        groups = [tubes[start : start + step] for start in range(0, len(tubes), step)]
        write_embeddings(
            self.store, files["embeddings"], SIZE, (self._embed(g, random) for g in groups)
        )
        self._write_crops(files["crops"], groups)
        return record.model_copy(update={"files": files})

    def cluster(self, records, **options):
        """Publish these records through the flow, as `ingest` does."""
        from fcluster_core.series.admit import Delivery
        from fcluster_core.series.publish import RunOptions
        from fcluster_flows.stages import FlowStages

        stages = FlowStages(self.store, self.series, None)
        return stages.publish(Delivery(episodes=records), self.recipe, RunOptions(**options))

    def _rows(self, tubes):
        return [
            (tube["tube_id"], RATE * tube["shot"] + n % RATE, n)
            for tube in tubes
            for n in range(self.crops)
        ]

    def _embed(self, tubes, random):
        vectors = np.array([direction(self.characters[tube["tube_id"]]) for tube in tubes])
        vectors += COMMON * direction("a face") + TUBE_SPREAD * unit(
            random.normal(size=vectors.shape)
        )
        vectors = vectors.repeat(self.crops, axis=0)
        vectors = unit(vectors + CROP_SPREAD * unit(random.normal(size=vectors.shape))).astype(
            np.float32
        )
        features = (vectors * SIZE**0.5 - self._bias) @ self._inverse.T
        ids, frames, _ = zip(*self._rows(tubes), strict=True)
        return (
            list(ids),
            list(frames),
            Embedded(vectors, features, np.ones(len(vectors), np.float32)),
        )

    def _write_crops(self, path, groups):
        crop, portrait = self._crop, self._crop.portrait()
        same = {"jpeg": crop.jpeg, "box": crop.box.tolist(), "landmarks": [48.0] * 10, "score": 1}
        with appending(self.store, path, schemas.CROPS) as append:
            for group in groups:
                rows = [
                    {"tube_id": tube, "frame": frame, "portrait": None if n else portrait, **same}
                    for tube, frame, n in self._rows(group)
                ]
                append(pa.Table.from_pylist(rows, schemas.CROPS))
