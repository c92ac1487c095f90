import json
import subprocess
import sys

import numpy as np
import pytest

from fcluster_core.errors import FclusterError
from fcluster_core.evaluation.metrics import cluster_scores
from fcluster_core.evaluation.truth import parse_truth
from tests.support.places import SHARED, needs_shared

CLEAN = "episode,track,frame,x1,y1,x2,y2,character\n007,1,0,1.5,2,30,40,Zoë\n007,2,3,1,2,30,40,\n"


@pytest.mark.parametrize("seed", range(5))
def test_bcubed_matches_its_definition(seed):
    truth, predicted = np.random.default_rng(seed).integers(4, size=(2, 30))
    both = ((truth[:, None] == truth) & (predicted[:, None] == predicted)).sum(axis=1)
    scores = cluster_scores(truth, predicted)
    assert scores.bcubed_precision == pytest.approx(
        (both / np.bincount(predicted)[predicted]).mean()
    )
    assert scores.bcubed_recall == pytest.approx((both / np.bincount(truth)[truth]).mean())


def test_accuracy_is_one_to_one_and_purity_is_not():
    scores = cluster_scores(list("aaaabb"), list("112233"))
    assert (scores.accuracy, scores.purity) == pytest.approx((4 / 6, 1))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace("episode", "Episode").replace("x1", "X1"),
        "Labels for series one\n\n" + CLEAN + ",,,,,,,\n\n",
        CLEAN.replace("ë", "e\u0308").replace("1,0,", "1,0.0,").replace("40,\n", "40\n"),
        CLEAN + CLEAN,
    ],
)
def test_a_file_as_spreadsheets_save_it_reads_the_same(text):
    assert parse_truth(text.encode(), "t") == parse_truth(CLEAN.encode(), "t")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.replace("x2", "width").encode(), "lacks x2"),
        (CLEAN.replace("1,0,", '1,"1,230",').encode(), "line 2: frame '1,230' is ambiguous"),
        (CLEAN.replace("1,0,", "1,1.000,").encode(), "line 2: frame '1.000' is ambiguous"),
        (CLEAN.replace("1.5", "nan").encode(), "line 2: x1 'nan' is not a number"),
        (CLEAN.replace("1.5", "50").encode(), "must exceed"),
        (CLEAN.replace("007,2", "007,1").encode(), "track 1 is both"),
        (CLEAN.replace("Zoë", "").encode(), "nothing to score"),
    ],
)
def test_an_ambiguous_file_gets_a_message_that_names_the_cause(data, cause):
    with pytest.raises(FclusterError, match=cause):
        parse_truth(data, "t")


def test_an_episode_that_the_series_lacks_is_not_scored_as_missed(fcluster, first_run, tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN, "utf-8")
    assert (
        "'007'"
        in fcluster("evaluate", *first_run.where, "--truth", tmp_path / "t.csv", status=1).err
    )


@needs_shared
def test_evaluate_agrees_with_the_reference_scorer(fcluster, show, tmp_path):
    fcluster("merge", *show.where, show.person("a"), show.person("b"))
    fcluster("move", *show.where, *show.tubes("c")[:1], "--to", "new")
    truth = tmp_path / "truth.csv"
    truth.write_text(show.truth.read_text() + "e1,missed,0,0,0,9,9,a\ne1,unlabelled,0,0,20,9,29,\n")
    ours = fcluster("evaluate", *show.where, "--truth", truth, "--json").json
    command = [sys.executable, "-B", SHARED / "tools/score.py", show.store, "show", truth]
    reference = json.loads(subprocess.check_output(command))
    assert ours["bcubed_f"] < 0.9
    assert ours == pytest.approx({key: reference[key] for key in ours}, abs=6e-4)
