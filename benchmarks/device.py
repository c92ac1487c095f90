"""Detection, embedding and training on whatever device there is, against the CPU.

usage: python -m benchmarks.device WEIGHTS YUNET [--faces N]

It needs neither PyAV nor Prefect, nor any data: its pictures and its series are generated.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import torch
from facenet_pytorch import InceptionResnetV1

from benchmarks.detection import detection
from fcluster_core.arrays import Floats, Ints, unit
from fcluster_core.clustering.adaptation import Adapter
from fcluster_core.clustering.constraints import NO_PAIRS
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.joint import JointClustering
from fcluster_core.embedding.embedded import Embedded
from fcluster_core.embedding.facenet import FaceNet, network_input
from fcluster_core.embedding.weights import read_state
from fcluster_core.evaluation.metrics import cluster_scores
from fcluster_core.runtime.device import choose_device
from fcluster_core.settings import ClusteringSettings
from fcluster_core.tubes.crops import Crop
from fcluster_core.tubes.detector import Face
from fcluster_core.tubes.pyramid import Pyramid
from fcluster_core.verification.faces import Faces
from fcluster_core.verification.stage import verify

T = TypeVar("T")
CPU = torch.device("cpu")
TUBES, CROPS, PEOPLE = 3243, 6, 36
"""The paper's largest series has this many tubes and people."""
MIN_COSINE, MIN_AGREEMENT, COMPARED = 0.995, 0.99, 64


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """Every result here comes back to the host, so the device has finished."""
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def drawn_face(random: np.random.Generator) -> Crop:
    image = cv2.resize(random.integers(0, 255, (5, 5, 3), np.uint8), (256, 256))
    marks = np.array([[103, 110], [153, 110], [128, 138], [108, 162], [148, 162.0]])
    marks += random.normal(0, 3, marks.shape)
    cv2.ellipse(image, (128, 128), (55, 70), 0, 0, 360, random.uniform(90, 230, 3).tolist(), -1)
    for x, y in marks.astype(int).tolist():
        cv2.ellipse(image, (x, y), random.integers(3, 16, 2).tolist(), 0, 0, 360, (60, 30, 30), -1)
    face = Face(np.array([75, 64, 181, 192.0]), 1.0, marks)
    return Crop.cut(Pyramid(cv2.blur(image, (5, 5))), 0, face)


@torch.no_grad()
def stock(network: torch.nn.Module, crops: list[Crop], device: torch.device) -> Floats:
    """As facenet-pytorch's own examples do it: float32, in batches of 32."""
    outputs = []
    for start in range(0, len(crops), 32):
        images = torch.from_numpy(network_input(crops[start : start + 32])).permute(0, 3, 1, 2)
        outputs.append(network(((images.float() - 127.5) / 128).contiguous().to(device)).cpu())
    return torch.cat(outputs).numpy()


def embedding(state: dict[str, torch.Tensor], model: FaceNet, device: torch.device, n: int) -> bool:
    random = np.random.default_rng(0)
    crops, network = [drawn_face(random) for _ in range(n)], InceptionResnetV1().eval()
    network.load_state_dict({k: v for k, v in state.items() if not k.startswith("logits.")})
    reference = stock(network, crops[:COMPARED], CPU)
    for warming in (crops[: model.batch_size], crops):
        _, stock_s = timed(lambda some=warming: stock(network.to(device), some, device))
        ours, ours_s = timed(lambda some=warming: model.embed(some))
    cosine = float((ours.embeddings[:COMPARED] * reference).sum(axis=1).min())
    print(f"Faces a second, from JPEG: {n / ours_s:.0f}; stock facenet-pytorch: {n / stock_s:.0f}")
    print(f"Least cosine to stock float32 on the CPU: {cosine:.4f}")
    return cosine >= MIN_COSINE


def series(model: FaceNet) -> tuple[Ints, Embedded, Evidence]:
    """Leads and minor parts, about as far apart as real faces. Half the tubes have a partner."""
    random, billing = np.random.default_rng(0), 1 / np.arange(2, PEOPLE + 2)
    truth = random.choice(PEOPLE, TUBES, p=billing / billing.sum())

    def noise(count: int) -> Floats:
        return unit(random.normal(size=(count, 512)))

    directions = (noise(PEOPLE)[truth] + 0.3 * noise(1) + 0.65 * noise(TUBES)).repeat(CROPS, axis=0)
    directions = unit(directions + 0.4 * noise(len(directions))).astype(np.float32)
    nothing = Embedded(np.zeros(0), np.zeros((0, 1792), np.float16), np.zeros(0))
    layer = model.trainable("last-layer", nothing, list).network[-1].cpu()
    weight, bias = layer.weight.detach().numpy(), layer.bias.detach().numpy()
    features = (directions * 512**0.5 - bias) @ np.linalg.pinv(weight, rcond=1e-3).T
    stored = Embedded(directions, features.astype(np.float16), np.ones(len(directions), np.float32))
    pairs = np.arange(TUBES // 4 * 2).reshape(-1, 2)
    apart, tube_of_crop = (
        pairs[truth[pairs[:, 0]] != truth[pairs[:, 1]]],
        np.arange(TUBES).repeat(CROPS),
    )
    evidence = Evidence(
        tube_of_crop, stored.quality, apart, np.full(TUBES, -1), NO_PAIRS, model.prior
    )
    return truth, stored, evidence


def adaptation_repeats(model: FaceNet, stored: Embedded, evidence: Evidence) -> bool:
    settings, results = ClusteringSettings(), []
    for _ in range(2):
        adapter = Adapter(model.trainable(settings.depth, stored, list), evidence, settings)
        adapter.fine_tune(NO_PAIRS, None, np.random.default_rng(0), lambda _: None)
        results.append(adapter.tube_vectors())
    repeats = np.array_equal(*results)
    print(f"Adaptation repeats exactly: {repeats}")
    return repeats


def clustering(model: FaceNet, device: torch.device, stored: Embedded, evidence: Evidence) -> Ints:
    settings, started = ClusteringSettings(), time.perf_counter()
    joint = JointClustering(model.trainable(settings.depth, stored, list), evidence, settings)
    states, seconds = [joint.start], []
    for t in range(settings.rounds + 1):
        state, round_s = timed(lambda t=t: joint.round(t, states[-1]))
        states.append(state)
        seconds.append(f"{round_s:.1f}")
    faces = Faces(model.comparable(stored.embeddings), evidence.tube_of_crop, stored.quality)
    result = joint.result(states[-1], unguided=states[1])
    checked, metric_s = timed(lambda: verify(faces, result, evidence, device, 0, None, False))
    print(
        f"{TUBES:,} tubes on {device.type}: rounds of {', '.join(seconds)} s; "
        f"verification {metric_s:.1f} s; {time.perf_counter() - started:.1f} s in all"
    )
    return checked.clustering.labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("yunet", type=Path)
    parser.add_argument("--faces", type=int, help="Default: 4096 on a GPU, and 256 on the CPU.")
    options, device = parser.parse_args(), choose_device("auto")
    on_gpu, state = device.type == "cuda", read_state(options.weights.read_bytes())
    print(torch.cuda.get_device_name() if on_gpu else f"CPU, {torch.get_num_threads()} threads")
    model = FaceNet(state, device)
    agrees = detection(options.yunet.read_bytes(), device.type)
    agrees &= embedding(state, model, device, options.faces or (4096 if on_gpu else 256))
    truth, stored, evidence = series(model)
    agrees &= adaptation_repeats(model, stored, evidence)
    labels = clustering(model, device, stored, evidence)
    print(f"B-cubed F against the generated people: {cluster_scores(truth, labels).bcubed_f:.3f}")
    if on_gpu:
        f = cluster_scores(clustering(FaceNet(state, CPU), CPU, stored, evidence), labels).bcubed_f
        print(f"B-cubed F against the CPU's people: {f:.3f}")
        agrees &= f >= MIN_AGREEMENT
    if not agrees:
        sys.exit("The results do not agree with the CPU's.")


if __name__ == "__main__":
    main()
