"""The number of people, and a first labelling for the MRF to improve."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from fcluster_core.advice import option
from fcluster_core.arrays import Floats, Ints, sum_by
from fcluster_core.clustering.appearance import appearance_clusters
from fcluster_core.clustering.colouring import colour, components
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.linkage import average_link, centres, nearest_rows
from fcluster_core.errors import FclusterError

FORCED_REACH = 1.1
"""To get down to a given number of people, merges may go to this many times the cut."""


def check_people(evidence: Evidence, people: int) -> None:
    """Refuse a number of people that no labelling can have."""
    most = int(evidence.groups.max()) + 1
    least = int(colour(evidence.groups[evidence.good_apart], most).max()) + 1
    if people < least:
        raise FclusterError(
            f"{option('people', people)} is impossible, because faces seen together are "
            f"different people. The least possible is {least}."
        )
    if people > most:
        raise FclusterError(
            f"{option('people', people)} is impossible, because there are too few clear tubes. "
            f"The most possible is {most}."
        )


def first_labels(
    vectors: Floats, evidence: Evidence, max_distance: float, people: int | None
) -> Ints:
    """Label the good tubes: as exactly `people` clusters, or else cut at `max_distance`."""
    groups, apart = evidence.groups, evidence.good_apart
    if people is None:
        labels = average_link(vectors, groups, apart, max_distance)
        return _join_by_appearance(vectors, labels, evidence, max_distance)
    labels = average_link(vectors, groups, apart, FORCED_REACH * max_distance, people)
    return (
        labels
        if labels.max() < people
        else _reduce_to_count(vectors, labels, groups, apart, people)
    )


def _join_by_appearance(
    vectors: Floats, labels: Ints, evidence: Evidence, max_distance: float
) -> Ints:
    """Give each new cluster to a known person if it matches any of their appearance clusters."""
    known = evidence.known[evidence.good] >= 0
    new = np.setdiff1d(labels, labels[known])
    if not (known.any() and len(new)):
        return labels
    appearances = appearance_clusters(vectors[known], labels[known], max_distance)
    person_of_appearance = labels[known][np.unique(appearances, return_index=True)[1]]
    appearance, cosine = nearest_rows(
        centres(vectors, labels)[0][new], centres(vectors[known], appearances)[0], 1
    )
    for i in np.argsort(-cosine[:, 0], kind="stable")[: (1 - cosine < max_distance).sum()]:
        joined = np.where(labels == new[i], person_of_appearance[appearance[i, 0]], labels)
        if (joined[evidence.good_apart[:, 0]] != joined[evidence.good_apart[:, 1]]).all():
            labels = joined
    return np.unique(labels, return_inverse=True)[1]


def _reduce_to_count(vectors: Floats, labels: Ints, groups: Ints, apart: Ints, people: int) -> Ints:
    """Keep the largest clusters, and reassign the other clusters' tubes to them.

    Further merging would join two leads before it absorbed an extra, and can be blocked by cannot-
    links. Where the reassignment breaks a cannot-link, that connected component is coloured again,
    which succeeds for any possible number of people.
    """
    means, sizes = centres(vectors, labels)
    largest = np.argsort(-sizes, kind="stable")[:people]
    group_means, group_sizes = centres(vectors, groups)
    fit = group_means @ means[largest].T * group_sizes[:, None]
    # More than any cosine can gain, so that a group moves only if it must.
    stays = sum_by(groups, len(fit)) @ (labels[:, None] == largest)
    fit += 2 * stays
    chosen, colours = fit.argmax(axis=1), colour(groups[apart], len(fit))
    clashing = groups[apart][chosen[groups[apart[:, 0]]] == chosen[groups[apart[:, 1]]]]
    for component in components(groups[apart], len(fit)):
        if np.isin(component, clashing).any():
            by_colour = sum_by(colours[component], colours[component].max() + 1) @ fit[component]
            chosen[component] = linear_sum_assignment(-by_colour)[1][colours[component]]
    # Recolouring took all of this cluster's tubes.
    for person in np.setdiff1d(np.arange(people), chosen):
        can_spare = np.bincount(chosen)[chosen] > 1
        chosen[np.where(can_spare, fit[:, person], -np.inf).argmax()] = person
    return chosen[groups]
