"""What the machine or a name stands in the way of is said in a sentence that fits its reader."""

import ast
import errno
import fcntl
import os
import re
import subprocess
from dataclasses import replace

import pytest

import fcluster as api
from fcluster_core.cast.corrections import now
from fcluster_core.cast.log import Correction
from fcluster_core.cast.model import Cast
from fcluster_core.errors import FclusterError
from fcluster_core.io.inputs import find_inputs
from fcluster_core.store.layout import check_name
from fcluster_core.store.store import Store
from tests.support.places import ROOT
from tests.support.processes import FCLUSTER, bare_environment

ONLY_FOR_COMMANDS = "advice.py", "opening.py", "evaluate.py", "demo/", "operations/"


def test_no_message_that_a_form_can_show_names_an_option_or_a_command():
    found = []
    for path in (*ROOT.glob("fcluster_core/**/*.py"), *ROOT.glob("flows/**/*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        worded = [
            node
            for node in nodes
            if (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
            or (
                isinstance(node, ast.Call)
                and ast.unparse(node.func) in ("advice", "command", "ModelFile")
            )
        ]
        exempt = {inner for node in worded for inner in ast.walk(node)}
        found += [
            f"{path}: {node.value}"
            for node in nodes
            if isinstance(node, ast.Constant) and node not in exempt
            if re.search(r"`fcluster |(^|[ `(])--[a-z]", str(node.value))
            if not any(part in str(path.relative_to(ROOT)) for part in ONLY_FOR_COMMANDS)
        ]
    assert found == []


def test_a_number_finds_its_person_unless_another_is_shown_under_it():
    cast = Cast(current={"p1": "p1", "p2": "p1", "p3": "p3", "p4": None})
    assert [cast.person(text) for text in ("Person 1", "person  2 ", "PERSON 3")] == [
        "p1",
        "p1",
        "p3",
    ]
    named = replace(
        cast, corrections=(Correction(kind="name", time=now(), person_id="p1", name="Person 3"),)
    )
    for text, cause in (
        ("Person 3", "Several"),
        ("Person 4", "no longer"),
        ("Person 5", "no person"),
    ):
        with pytest.raises(FclusterError, match=cause):
            named.person(text)


@pytest.mark.parametrize(
    ("module", "function", "number", "cause"),
    [
        (os, "link", errno.EPERM, "has no hard links"),
        (os, "link", errno.ENOTSUP, "has no hard links"),
        (fcntl, "flock", errno.ENOLCK, "has no locks"),
    ],
)
def test_a_file_system_that_cannot_hold_a_store(
    tmp_path, monkeypatch, module, function, number, cause
):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(module, function, refuse)
    with pytest.raises(FclusterError, match=f"{cause}.*another disk"):
        Store(str(tmp_path)).initialise()


def test_a_long_name_is_told_why_it_counts_for_more():
    with pytest.raises(FclusterError, match=r"would take 243 bytes.*A space .* takes three"):
        check_name("episode", "a b " * 21 + "c" * 71 + " d")


def test_a_path_with_latin_1_bytes_is_refused_and_stops_no_other(tmp_path):
    (folder := tmp_path / "caf\udce9").mkdir()
    for path in (folder / "e1.mp4", tmp_path / "e2.mp4"):
        path.touch()
    for given, taken in ((folder, []), (folder / "e1.mp4", []), (tmp_path, ["e2"])):
        inputs = find_inputs([str(given)])
        ((source, cause),) = inputs.refused
        assert (list(inputs.videos), "not valid UTF-8" in cause) == (taken, True)
        assert source.startswith(f"{tmp_path}/caf\\xe9")


def test_a_name_with_letters_that_the_locale_lacks(show, tmp_path):
    api.open(show.store)["show"].name(show.person("a"), "Łukasz Zoë")

    def run(*words, **variables):
        command, environment = [*FCLUSTER, *words, *show.where], bare_environment(**variables)
        return subprocess.run(command, env=environment, capture_output=True, encoding="latin-1")

    listed = run("people", PYTHONIOENCODING="latin-1")
    assert (listed.returncode, r"\u0141ukasz Zoë" in listed.stdout) == (0, True), listed.stderr
    saved = run("export", tmp_path / "cast", "--portraits", LC_ALL="C", PYTHONUTF8=0)
    assert (saved.returncode, saved.stderr.endswith("Set PYTHONUTF8=1.\n")) == (1, True), (
        saved.stderr
    )
