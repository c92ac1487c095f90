"""Finding and fetching the published models, from a server on loopback."""

import pytest

from fcluster_core.errors import WeightsError
from fcluster_core.io.cache import cache_folder
from fcluster_core.io.model_files import PUBLISHED, read_model
from fcluster_core.series.choices import Choices
from fcluster_core.series.prepare import prepare
from fcluster_core.store.store import Store

FILE = PUBLISHED["yunet"].file


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_model_is_downloaded_once(release, name):
    assert read_model(name, None) == read_model(name, None) == release.body
    assert release.requests == 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"status": 404}, "404"),
        ({"length": 10**6}, "broke off"),
        ({"body": b"<html>Sign in</html>"}, "another file"),
    ],
)
def test_a_failed_download_names_the_ways_out_and_is_not_cached(release, fault, cause):
    vars(release).update(fault)
    with pytest.raises(WeightsError, match=f"{cause}.*--models.*--detector mtcnn"):
        read_model("yunet", None)
    assert not list(cache_folder().glob("*"))


def test_a_damaged_copy_in_the_cache_is_downloaded_again(release):
    read_model("yunet", None)
    (cache_folder() / FILE).write_bytes(b"a mod")
    assert read_model("yunet", None) == (cache_folder() / FILE).read_bytes() == release.body


def test_another_file_in_the_users_folder_is_refused_and_kept(release, tmp_path):
    (tmp_path / FILE).write_bytes(b"the smaller model")
    with pytest.raises(WeightsError, match="is not the published file"):
        read_model("yunet", str(tmp_path))
    assert (release.requests, (tmp_path / FILE).read_bytes()) == (0, b"the smaller model")


def test_a_fetched_folder_serves_where_there_is_no_network(
    release, fcluster, tmp_path, monkeypatch
):
    folder = tmp_path / "models"
    assert [row["path"] for row in fcluster("models", "--json").json] == [None] * len(PUBLISHED)
    for _ in range(2):
        listing = fcluster("models", "--fetch", "--models", folder).out
    assert release.requests == len(PUBLISHED)
    assert "Apache-2.0" in listing
    assert str(folder / FILE) in listing
    release.status = 503
    assert read_model("yunet", str(folder)) == release.body
    monkeypatch.setenv("FCLUSTER_MODELS", str(folder))
    assert read_model("vggface2", None) == release.body


def test_fetching_fails_if_a_model_cannot_be_had_or_is_unknown(release, fcluster):
    release.status = 403
    assert "403" in fcluster("models", "--fetch", "sface", status=1).err
    assert "yunet, vggface2" in fcluster("models", "yunnet", status=2).err


def test_named_weights_are_trusted_by_their_hash_but_only_for_their_own_model(release, tmp_path):
    """The server's file is no network, so it fails wherever it is loaded."""
    store, again = Store(str(tmp_path / "store")), {"retrack": False, "recluster": False}
    assert prepare(store, None, Choices(weights="sface"), **again).weights == release.body
    with pytest.raises(WeightsError, match="cannot be used"):
        prepare(store, None, Choices(weights="sface", model="facenet"), **again)


def test_a_run_without_its_detector_fails_before_any_work(release, fcluster, first_run, tmp_path):
    release.status = 404
    options = "--store", tmp_path / "store", "--model", "lbp", "--detector", "yunet"
    assert "--detector mtcnn" in fcluster("run", first_run.videos, *options, status=1).err
    assert not (tmp_path / "store").exists()
