import numpy as np
import pytest

from fcluster_core.embedding.embedded import Embedded
from fcluster_core.embedding.sampling import embed_enough
from fcluster_core.embedding.scale import Scale
from fcluster_core.tubes.crops import Crop


class Reader:
    """Reads a crop's person and quality from its letter: a capital is clear."""

    prior = Scale(0.3, 0.9)

    def embed(self, crops):
        letters = [crop.jpeg.decode() for crop in crops]
        vectors = np.eye(2)[[int(letter in "Bb") for letter in letters]]
        quality = np.array([0.9 if letter.isupper() else 0.5 for letter in letters])
        return Embedded(vectors, np.array([[crop.frame] for crop in crops]), quality)

    def comparable(self, vectors):
        return vectors


def embedded_rows(tubes, face_px=100):
    box = np.array([0, 0, face_px, face_px])
    crops = [Crop(n, letter.encode(), box, None, 1) for n, letter in enumerate("".join(tubes))]
    tube_of_crop = np.repeat(np.arange(len(tubes))[::-1], [len(tube) for tube in tubes])
    rows, embedded = embed_enough(Reader(), crops, tube_of_crop)
    assert embedded.features[:, 0].tolist() == rows.tolist()
    return rows.tolist()


@pytest.mark.parametrize(
    ("tube", "rows"),
    [
        ("AAAAAA", [0, 2, 5]),
        ("AAAAAa", [0, 1, 2, 3, 4, 5]),
        ("AAAABB", [0, 1, 2, 3, 4, 5]),
        ("AABBAA", [0, 1, 2, 3, 4, 5]),
        ("A", [0]),
        ("aB", [0, 1]),
    ],
)
def test_only_a_doubtful_tube_has_all_its_crops_embedded(tube, rows):
    assert embedded_rows([tube]) == rows


def test_a_small_face_gets_three_crops_unless_it_may_be_two_people():
    assert embedded_rows(["aaaaab"], face_px=30) == [0, 2, 5]
    assert len(embedded_rows(["AAABBB"], face_px=30)) == 6


def test_a_tubes_crops_do_not_depend_on_its_neighbours():
    random = np.random.default_rng(0)
    tubes = ["".join(random.choice(list("AAAAAaB"), random.integers(1, 9))) for _ in range(60)]
    starts = np.cumsum([0, *map(len, tubes)])
    alone = [starts[n] + row for n, tube in enumerate(tubes) for row in embedded_rows([tube])]
    assert embedded_rows(tubes) == alone
