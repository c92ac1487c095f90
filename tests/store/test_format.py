"""A store that a release wrote opens, whole, in every later one."""

import shutil
from pathlib import Path

from fcluster_core.demo.staging import Stage
from tests.support.checks import assert_tables_agree, rows


def test_a_store_of_format_1_opens_and_grows(fcluster, photographs, tmp_path):
    """Its crops are noise, embedded with LBP. It has had a name, a split and a forget."""
    store = tmp_path / "store"
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), store)
    assert_tables_agree(store, "old")
    assert [(row["person_name"], row["tubes"]) for row in rows(store, "old", "people")] == [
        ("Zoë", 2),
        (None, 1),
    ]
    fcluster("report", "--store", store)

    video = Stage(photographs).film(tmp_path / "e2.mp4", ["a"], 10)
    fcluster("run", video, "--series", "old", "--store", store)
    fcluster("run", "--store", store, "--recluster")
    assert "the move" in fcluster("undo", "--store", store).out
    assert [(row["person_name"], row["tubes"]) for row in rows(store, "old", "people")] == [
        ("Zoë", 3),
        (None, 1),
    ]
    assert_tables_agree(store, "old")
