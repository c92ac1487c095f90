"""The latent-metric paper's tables 2 and 3 and figure 4, and what the verification stage does.

usage: python -m benchmarks.verification [--runs N]

It works on the tubes that `main_job` left. The sheets of false positives show the sets' faces, so
they go to .cache/benchmarks and not into the project.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from statistics import mode
from time import perf_counter
from unittest import mock

import cv2
import numpy as np
import torch
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from benchmarks.clustering import run
from benchmarks.common import SETS, STORES, print_table, stages_only
from fcluster_core.cast.binding import constraints
from fcluster_core.cast.model import by_episode
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.joint import JointClustering
from fcluster_core.evaluation.protocols import KNOWN, RUNS, UNKNOWN, Run, run_protocol, summarise
from fcluster_core.series import Series, load_series
from fcluster_core.series.evaluate import tube_characters
from fcluster_core.series.verify import VerificationStep
from fcluster_core.store.episodes import read_embedded, read_portraits
from fcluster_core.store.models import load_embedder
from fcluster_core.store.store import Store
from fcluster_core.verification.faces import Faces
from fcluster_core.verification.latent import Training
from fcluster_core.verification.methods import by_faces, by_latent_metric, by_means
from tests.support.checks import rows
from tests.support.places import SHARED

CPU = torch.device("cpu")
MODELS = ("lbp", "facenet")
PCA, SIZE = 384, 64
NEGATIVES = (1000, 2500, 5000, 10_000, 15_000, 20_000)
PIPELINE = "Latent 64×2, as in the pipeline"


def labelled(folder: Path, name: str) -> tuple[Store, Series, dict[str, str]]:
    store = Store(str(folder))
    series = load_series(store, store.require(name))
    return (
        store,
        series,
        tube_characters(store, series, str(SHARED / "bench" / name / "truth.csv"), []),
    )


def table_2(folder: Path, name: str, protocol: str, runs: int) -> tuple[list[str], list[Run]]:
    """The labelled tubes' ids, and every method's distances on each of a protocol's splits."""
    torch.set_num_threads(1)
    threadpool_limits(1)
    store, series, characters = labelled(folder, name)
    embedder = load_embedder(store, series.recipe, CPU)
    wanted = [(series.episodes[e], tubes) for e, tubes in by_episode(series.cast.tubes).items()]
    ids, tube_of_crop, stored = read_embedded(store, wanted)
    trainable = embedder.trainable("last-layer", stored, list)
    settings = series.recipe.clustering
    bindings = constraints(series.cast, ids, {}, settings.min_shared_frames)
    evidence = Evidence(tube_of_crop, stored.quality, *bindings, embedder.prior)
    JointClustering(trainable, evidence, settings).run()  # This adapts the network in place.
    with torch.no_grad():
        adapted = torch.nn.functional.normalize(trainable.network(trainable.inputs.float())).numpy()

    kept = np.isin(tube_of_crop, [n for n, tube in enumerate(ids) if tube in characters])
    ids, tube_of_crop = (
        [tube for tube in ids if tube in characters],
        np.unique(tube_of_crop[kept], return_inverse=True)[1],
    )
    raw, comparable, after = (
        Faces(x[kept], tube_of_crop, stored.quality[kept])
        for x in (stored.embeddings, embedder.comparable(stored.embeddings), adapted)
    )
    centred = Faces(raw.embeddings - raw.embeddings.mean(axis=0), tube_of_crop, raw.quality)
    tubes = centred.tubes(centred.basis(PCA), CPU, shrinkage=0)
    methods = [by_faces("PCA + cosine", tubes, raw.counts)]
    for k in range(1, 7):
        methods.append(by_faces(f"One metric, {k * SIZE}", tubes, raw.counts, k * SIZE))
        if k > 1:
            methods.append(by_latent_metric(f"Latent {SIZE}×{k}", tubes, Training(projections=k)))
    methods += [
        by_means("Cosine of means, before adaptation", comparable),
        by_means("Cosine of means, after adaptation", after),
        by_latent_metric(PIPELINE, comparable.tubes(comparable.basis(), CPU), Training()),
    ]
    labels = np.unique([characters[tube] for tube in ids], return_inverse=True)[1]
    return ids, list(run_protocol(protocol, labels, methods, runs))


def table_3(title: str, runs: list[Run]) -> Iterator[list[str]]:
    """AP against the number of negative pairs, with known persons."""
    for method in ("chance", "One metric, 128, min", "Latent 64×2"):
        cells = []
        for count in NEGATIVES:
            scores = []
            for seed, one in enumerate(runs):
                negatives = np.random.default_rng(seed).permutation(np.flatnonzero(~one.same))
                chosen = np.r_[np.flatnonzero(one.same), negatives[:count]]
                distances = one.distances.get(method, np.zeros(len(one.same)))
                scores.append(average_precision_score(one.same[chosen], -distances[chosen]))
            cells.append(f"{100 * np.mean(scores):.1f}" if count <= len(negatives) else "")
        yield [title, method, *cells]


def false_positives(folder: Path, name: str, ids: list[str], one: Run, path: Path) -> None:
    """The 24 nearest pairs of different people, one above the other."""
    store, series, _ = labelled(folder, name)
    wrong = one.pairs[~one.same][np.argsort(one.distances[PIPELINE][~one.same])[:24]]
    portraits = {}
    for episode, tubes in by_episode(
        series.cast.where("tube_id", [ids[n] for n in wrong.flat])
    ).items():
        portraits |= read_portraits(store, series.episodes[episode], tubes)
    pairs = [
        np.vstack(
            [
                cv2.imdecode(np.frombuffer(portraits[ids[n]], np.uint8), cv2.IMREAD_COLOR)
                for n in pair
            ]
        )
        for pair in wrong
    ]
    framed = [np.pad(pair, [(6, 6), (3, 3), (0, 0)], constant_values=255) for pair in pairs]
    cv2.imwrite(str(path), np.vstack([np.hstack(framed[:12]), np.hstack(framed[12:])]))


def stage(name: str, folder: Path) -> dict[str, object]:
    """Cluster a set without the stage and with it."""
    results, seconds, untimed = [], [], VerificationStep.run

    def timed(check: VerificationStep, device: torch.device) -> None:
        started = perf_counter()
        untimed(check, device)
        seconds.append(perf_counter() - started)

    for verify in (False, True):
        store = stages_only(name, folder / f"{name}-{verify}")
        with mock.patch.object(VerificationStep, "run", timed):
            f = run(name, store, [SHARED / "bench" / name], verify=verify)
        results.append((f, {row["tube_id"]: row for row in rows(store, name, "clusters")}))
    _, series, characters = labelled(store, name)
    (f_off, off), (f_on, on) = results

    def rightness(clusters: dict[str, dict[str, object]]) -> dict[str, bool]:
        own = defaultdict(list)
        for tube, character in characters.items():
            own[clusters[tube]["person_id"]].append(character)
        placed = {
            tube: clusters[tube]["person_id"] for tube in characters if clusters[tube]["person_id"]
        }
        return {tube: characters[tube] == mode(own[person]) for tube, person in placed.items()}

    # Ids may differ between the two stores, so a person is whoever has most of their tubes.
    pairs = Counter((off[tube]["person_id"], on[tube]["person_id"]) for tube in on)
    same_person = {None: None}
    for (before, after), _ in pairs.most_common():
        if before not in same_person and after not in same_person.values():
            same_person[before] = after
    changed = [
        tube for tube in on if same_person.get(off[tube]["person_id"], "") != on[tube]["person_id"]
    ]
    was, right = rightness(off), rightness(on)
    scored = [tube for tube in changed if tube in characters]
    ranked = sorted(right, key=lambda tube: on[tube]["confidence"])
    sure = [tube for tube in ranked if on[tube]["confidence"] >= 0.9]
    wrong, least = (
        [t for t in some if not right[t]] for some in (ranked, ranked[: int(0.15 * len(ranked))])
    )
    return {
        "B-cubed F without the stage": f_off,
        "B-cubed F with it": f_on,
        "Seconds in the stage": round(sum(seconds), 1),
        "Distance used": series.verification.method,
        "Tubes changed": len(changed),
        "Of those, labelled": len(scored),
        "Of those, rightly": sum(right.get(tube, not was.get(tube, False)) for tube in scored),
        "Labelled tubes with confidence ≥ 0.9": f"{len(sure) / len(characters):.1%}",
        "Of those, right": f"{np.mean([right[tube] for tube in sure]):.1%}",
        "Wrong tubes among the least confident 15%": f"{len(least)} of {len(wrong)}",
    }


def main(folder: Path, runs: int) -> None:
    stores = {
        (name, model): stages_only(name, folder / name / model)
        for name, model in product(SETS, MODELS)
    }
    for (name, model), store in stores.items():
        run(name, store, [SHARED / "bench" / name], model=model)
    stages = [stage(name, folder) for name in SETS]
    print_table(["", *SETS], ([key, *(one[key] for one in stages)] for key in stages[0]))

    titles = [f"{name}, {model}" for name, model in stores]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        jobs = {
            protocol: {
                key: pool.submit(table_2, store, key[0], protocol, runs)
                for key, store in stores.items()
            }
            for protocol in (KNOWN, UNKNOWN)
        }
        for protocol, columns in jobs.items():
            scores = [summarise(job.result()[1], "ap") for job in columns.values()]
            cells = (
                [m, *(f"{100 * s[m][0]:.1f} ± {100 * s[m][1]:.1f}" for s in scores)]
                for m in scores[0]
            )
            print_table([protocol.capitalize(), *titles], cells)
    known = {key: job.result() for key, job in jobs[KNOWN].items()}
    lines = (
        line
        for title, (_, own) in zip(titles, known.values(), strict=True)
        for line in table_3(title, own)
    )
    print_table(["Negatives", "", *(f"{count:,}" for count in NEGATIVES)], lines)
    for (name, model), (ids, own) in known.items():
        false_positives(
            stores[name, model], name, ids, own[0], STORES / f"false-positives-{name}-{model}.png"
        )
    print(f"The sheets of false positives are in {STORES}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=RUNS)
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args().runs)
