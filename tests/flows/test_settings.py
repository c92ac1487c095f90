import pytest

from fcluster_core.store.store import Store


def test_a_flag_beats_a_variable_which_beats_the_file(fcluster, show, tmp_path, monkeypatch):
    config = tmp_path / "f.toml"
    config.write_text(
        f'\ufeffstore = "{show.store}"\nrounds = 1\nsteps = 1\nseed = 1\nmine-negatives = false\n'
    )
    monkeypatch.setenv("FCLUSTER_STEPS", "2")
    monkeypatch.setenv("FCLUSTER_SEED", "2")
    fcluster("run", "--recluster", "--config", config, "--seed", 3)
    (state,) = fcluster("status", "--config", config, "--json").json
    assert [state["clustering"][key] for key in ("rounds", "steps", "seed", "mine_negatives")] == [
        1,
        2,
        3,
        False,
    ]


@pytest.mark.parametrize(
    ("flags", "option"),
    [
        (["--rounds", 1], "--recluster"),
        (["--model", "lbp"], "--recluster"),
        (["--min-face-px", 30, "--recluster"], "--retrack"),
    ],
)
def test_a_series_is_not_reprocessed_unless_that_is_asked_for(fcluster, show, flags, option):
    assert f"add {option}" in fcluster("run", show.videos, *show.where, *flags, status=1).err
    assert Store(str(show.store)).revisions("show") == [1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("round = 2", "Did you mean rounds"),
        ("rounds = 0", "rounds = 0"),
        ("rounds = 2.5", "--rounds"),
        ("[tracking]\nx = 1", "no sections"),
        ("cut = nan", "cut"),
        ("= 1", "TOML"),
    ],
)
def test_a_wrong_setting_is_named_before_any_work(fcluster, first_run, tmp_path, text, message):
    (tmp_path / "f.toml").write_text(text)
    result = fcluster(
        "run",
        first_run.videos,
        "--store",
        tmp_path / "out",
        "--model",
        "lbp",
        "--config",
        tmp_path / "f.toml",
        status=2,
    )
    assert message in result.err
    assert not (tmp_path / "out").exists()


def test_a_misspelt_variable_is_named(fcluster, monkeypatch):
    monkeypatch.setenv("FCLUSTER_STOR", "x")
    assert "Did you mean FCLUSTER_STORE" in fcluster("status", status=2).err


def test_an_unknown_series_is_refused_with_the_known_ones(fcluster, first_run):
    assert (
        "It has: show"
        in fcluster("people", "--store", first_run.store, "--series", "shoe", status=1).err
    )
