"""A store with names outside ASCII, used from a locale that is not UTF-8."""

import os
import shutil
import subprocess

import pytest

from fcluster_core.series.repair import repair
from fcluster_core.store.store import Store
from tests.support.films import scene, write_video
from tests.support.places import ROOT
from tests.support.released import FORMAT_2, check_out, run_python

pytestmark = pytest.mark.slow

RUN = """
import sys, fcluster
fcluster.run(
    sys.argv[1], store=sys.argv[2], series={series!a}, episode={episode!a},
    detector="mtcnn", model="lbp", depth="none", verify=False,
)
"""
REPAIR = """
import sys
from fcluster_core.series.repair import repair
from fcluster_core.store.store import Store
store = Store(sys.argv[1])
print(ascii([(name, repair(store, name).findings) for name in store.series()]))
"""


@pytest.fixture(scope="module")
def latin_1(tmp_path_factory):
    """The variables that choose such a locale."""
    folder, name = tmp_path_factory.mktemp("locales"), "en_US.ISO-8859-1"
    if shutil.which("localedef"):
        subprocess.run(["localedef", "-i", "en_US", "-f", "ISO-8859-1", folder / name])
    if not (folder / name / "LC_CTYPE").exists():
        pytest.skip("needs localedef and the sources of locales")
    return {"LOCPATH": str(folder), "LC_ALL": name, "PYTHONUTF8": "0", "PREFECT_API_URL": ""}


@pytest.fixture
def video(tmp_path, photographs):
    return write_video(tmp_path / "e1.mp4", [scene((photographs["a"][0], 100, 80))] * 12)


def succeed(checkout, code, *arguments, **variables):
    done = run_python(checkout, code, *arguments, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_folders_are_named_in_utf_8(latin_1, video, tmp_path):
    store = tmp_path / "store"
    succeed(ROOT, RUN.format(series="Zoë", episode="Łódź"), video, store, **latin_1)
    assert (store / "faces/series=Zoë/episode=Łódź/part-0.parquet").exists()
    assert succeed(ROOT, REPAIR, store, **latin_1) == ascii([("Zoë", [])])
    assert repair(Store(str(store)), "Zoë").findings == []


# The second name is how this locale reads a file's name that is in UTF-8.
@pytest.mark.parametrize(("series", "episode"), [("Zoë", "e1"), ("show", "Ã©tÃ©")])
def test_a_released_store_keeps_its_locale(latin_1, video, tmp_path, series, episode):
    store, released = tmp_path / "store", check_out(FORMAT_2, tmp_path / "code")
    succeed(released, RUN.format(series=series, episode=episode), video, store, **latin_1)
    assert os.path.isdir(f"{store}/faces/series={series}/episode={episode}".encode("latin-1"))
    assert succeed(ROOT, REPAIR, store, **latin_1) == ascii([(series, [])])
