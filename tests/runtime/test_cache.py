import hashlib
import os
from unittest import mock

import pytest

from fcluster_core.io import cache, hashes
from fcluster_core.store.files import Files
from tests.support.processes import until


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    return cache.cache_folder()


@pytest.fixture
def reads(monkeypatch):
    monkeypatch.setattr(hashes, "hash_source", spy := mock.Mock(wraps=hashes.hash_source))
    return spy


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.mark.parametrize("variable", ["TORCH_HOME", "XDG_CACHE_HOME", "HOME"])
def test_the_folder_is_in_torchs_cache(monkeypatch, tmp_path, variable):
    import torch

    for name in ("TORCH_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, str(tmp_path))
    assert str(cache.cache_folder().parent) == torch.hub.get_dir()


def test_a_thing_is_built_again_only_after_damage_or_an_upgrade(folder, monkeypatch):
    build = mock.Mock(return_value=b"two\nlines")
    assert cache.built("x", build) == cache.built("x", build) == b"two\nlines"
    assert build.call_count == 1
    (folder / "built/x").write_bytes((folder / "built/x").read_bytes()[:-1])
    assert (cache.built("x", build), build.call_count) == (b"two\nlines", 2)
    monkeypatch.setattr(cache, "_code", lambda: b"newer")
    assert (cache.built("x", build), build.call_count) == (b"two\nlines", 3)


def test_a_cache_that_cannot_be_written_changes_no_result(tmp_path, monkeypatch):
    (tmp_path / "torch").write_bytes(b"a file")
    monkeypatch.setattr(hashes, "SETTLE_S", -1)
    assert cache.built("x", lambda: b"made") == b"made"
    assert hashes.remembered_hash(str(tmp_path / "torch")) == sha256(b"a file")


def test_a_file_is_read_again_if_it_changed_even_with_its_old_size_and_date(
    tmp_path, reads, monkeypatch
):
    monkeypatch.setattr(hashes, "SETTLE_S", -1)
    (path := tmp_path / "v").write_bytes(b"one")
    assert {hashes.remembered_hash(str(path)) for _ in range(2)} == {sha256(b"one")}
    assert reads.call_count == 1
    old = path.stat()
    until(lambda: path.write_bytes(b"two") and path.stat().st_ctime > old.st_ctime)
    os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert hashes.remembered_hash(str(path)) == sha256(b"two")


def test_a_file_that_was_just_written_is_not_remembered(tmp_path, folder, monkeypatch):
    monkeypatch.setattr(hashes, "SETTLE_S", 600)
    (tmp_path / "v").write_bytes(b"one")
    assert hashes.remembered_hash(str(tmp_path / "v")) == sha256(b"one")
    assert not folder.exists()


@pytest.mark.slow
def test_an_object_is_read_again_only_if_it_changed(s3, reads):
    files = Files(s3.folder())
    url = files.location("v.mp4")
    for count, data in enumerate((b"one", b"two"), start=1):
        files.write("v.mp4", data)
        assert {hashes.remembered_hash(url) for _ in range(2)} == {sha256(data)}
        assert reads.call_count == count
