import numpy as np
import pytest

from fcluster_core.embedding.disagreement import disagreements, stray_crops
from fcluster_core.embedding.scale import Scale

SCALE = Scale(0.33, 0.9)


def tubes(*faces, quality=1.0):
    """Each tube is a string with a letter for each crop's face."""
    vectors = np.eye(26)[[ord(letter) - ord("a") for letter in "".join(faces)]]
    tube_of_crop = np.repeat(np.arange(len(faces)), [len(tube) for tube in faces])
    return vectors, tube_of_crop, np.broadcast_to(quality, len(vectors)), SCALE


@pytest.mark.parametrize(
    ("faces", "verdicts"),
    [("aaabbb", [True]), ("aaaaab", [False]), ("aabbaa", []), ("aaaaaa", []), ("a", [])],
)
def test_only_a_lasting_change_of_face_is_sure(faces, verdicts):
    assert [found.is_sure for found in disagreements(*tubes("cc", faces))] == verdicts


def test_poor_crops_cannot_disagree():
    assert list(disagreements(*tubes("aaabbb", quality=[1, 1, 1, 0.4, 0.4, 0.4]))) == []


def test_the_larger_side_stands_in_for_the_other():
    strays, stand_ins = stray_crops(*tubes("aaab", "cc", "deee"))
    assert (strays.tolist(), stand_ins.tolist()) == ([3, 6], [0, 7])
