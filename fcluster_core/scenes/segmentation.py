"""Grouping shots into scenes, by their pictures and the people in them.

A scene returns to its camera set-ups, its colours and its people. So each shot is scored by how
well the earlier shots of its scene predict it, and Viterbi's algorithm finds the boundaries that
give the best total. All scores are likelihood ratios against a shot from another scene.
"""

from collections.abc import Sequence, Set
from itertools import pairwise

import numpy as np

from fcluster_core.arrays import Floats
from fcluster_core.scenes.pictures import Pictures
from fcluster_core.video.shots import Shot

MEMORY, FADING = 24, 0.9
"""A shot is predicted from this many before it. Each counts this share of the next one."""
NOVELTY = 1.0
"""The weight, in shots, of the chance that a shot shows something that its scene has not shown."""
EVEN_DISTANCE, DISTANCE_STEP, SAME_COLOURS = 0.45, 0.1, 3.0
"""At this distance colours say nothing. Each step nearer is a factor of e, up to a limit."""
SET_UP_CORRELATIONS, SET_UP_DISTANCE, SAME_SET_UP = (0.7, 0.9), 0.4, 60.0
"""Between these correlations two shots of like colours become one set-up, with that ratio."""
SAME_PERSON, OTHER_PERSON = 3.0, 0.1
"""The first is low, because a lead often goes on into the next scene."""
USUAL_SHOTS, USUAL_WEIGHT, PASSES = 10, 2, 3
"""The shots of a scene, counted as this many scenes beside those that the last pass found."""
SAME_CAST, SAME_PLACE = 0.75, 0.55
"""The share of faces that the other side has too, and the usual distance to its nearest colours."""


def find_scenes(shots: Sequence[Shot], people: Sequence[Set[str]]) -> list[int]:
    """The first shot of each scene. `people` has those who are seen in each shot."""
    pictures = Pictures(shots)
    scores = np.add(*map(_predicted, _ratios(pictures, people)))
    shots_a_scene = float(USUAL_SHOTS)
    for _ in range(PASSES):
        firsts = _best_firsts(scores, np.log(max(shots_a_scene - 1, 2)))
        firsts = _without_changes_of_coverage(firsts, pictures, people)
        shots_a_scene = (len(shots) + USUAL_WEIGHT * USUAL_SHOTS) / (len(firsts) + USUAL_WEIGHT)
    return firsts


def _ratios(pictures: Pictures, people: Sequence[Set[str]]) -> tuple[Floats, Floats]:
    """For pictures and for people: each shot against each of those before it, (n, MEMORY).

    NaN stands for a pair that says nothing.
    """
    by_picture, by_people = np.full((2, len(people), MEMORY), np.nan)
    for lag in range(1, min(MEMORY + 1, len(people))):
        pairs = zip(people, people[lag:], strict=False)
        shared = np.array([len(a & b) / len(b) if a and b else np.nan for a, b in pairs])
        by_people[lag:, lag - 1] = OTHER_PERSON + (SAME_PERSON - OTHER_PERSON) * shared

        distances = pictures.colour_distances(lag)
        colour = np.minimum(np.exp((EVEN_DISTANCE - distances) / DISTANCE_STEP), SAME_COLOURS)
        colour[pictures.is_black[lag:] | pictures.is_black[:-lag]] = np.nan
        set_up = np.interp(pictures.layout_correlations(lag), SET_UP_CORRELATIONS, (0, 1))
        # With other people in front of it, a view is the same place but not the same set-up.
        set_up *= (distances < SET_UP_DISTANCE) & (shared != 0)
        by_picture[lag:, lag - 1] = colour + SAME_SET_UP * set_up
    return by_picture, by_people


def _predicted(ratios: Floats) -> Floats:
    """Each shot's log ratio, if its scene has 1, 2 and up to MEMORY shots before it."""
    weights = FADING ** np.arange(MEMORY) * ~np.isnan(ratios)
    explained = np.nancumsum(weights * ratios, axis=1)
    return np.log((NOVELTY + explained) / (NOVELTY + weights.cumsum(axis=1)))


def _best_firsts(scores: Floats, cost: float) -> list[int]:
    """The boundaries with the highest sum of scores, less `cost` for each."""
    totals = np.r_[0, np.full(MEMORY, -np.inf)]  # by the number of earlier shots in the scene
    firsts = np.zeros(MEMORY + 1, int)  # the first shot of that scene
    previous = np.zeros(len(scores), int)  # for a first shot, that of the scene before it
    for shot in range(1, len(scores)):
        best = totals.argmax()
        previous[shot], begun = firsts[best], totals[best] - cost
        if totals[-1] > totals[-2]:  # Scenes longer than the memory share the last state.
            totals[-2], firsts[-2] = totals[-1], firsts[-1]
        totals, firsts = np.r_[begun, totals[:-1] + scores[shot]], np.r_[shot, firsts[:-1]]
    found = [int(firsts[totals.argmax()])]
    while found[-1]:
        found.append(int(previous[found[-1]]))
    return found[::-1]


def _without_changes_of_coverage(
    firsts: list[int], pictures: Pictures, people: Sequence[Set[str]]
) -> list[int]:
    """A scene often goes on to new set-ups, such as close-ups, of the same people and place."""

    def share_known(shots: range, others: range) -> float:
        known = {person for shot in others for person in people[shot]}
        faces = [person in known for shot in shots for person in people[shot]]
        return sum(faces) / max(1, len(faces))

    kept = [0]
    for first, stop in pairwise([*firsts[1:], len(people)]):
        before = range(max(kept[-1], first - MEMORY), first)
        after = range(first, min(stop, first + MEMORY))
        same_cast = min(share_known(before, after), share_known(after, before)) >= SAME_CAST
        if not (same_cast and np.median(pictures.nearest_colours(after, before)) < SAME_PLACE):
            kept.append(first)
    return kept
