from itertools import combinations

import cv2
import pytest

from fcluster_core.errors import FclusterError
from fcluster_core.store import layout
from fcluster_core.verification.labels import parse_labels
from fcluster_flows import corrections
from tests.support.checks import assert_tables_agree, people_of, rows
from tests.support.generated import Generator

pytestmark = pytest.mark.slow

SCRIPT = [[f"lead{n % 3}", f"guest{n % 7}"] for n in range(42)]
CLEAN = "tube_a,tube_b,same\nt1,t2,1\nt1,t3,0\n"


def tubes_of(generator, character):
    return [tube for tube, who in generator.characters.items() if who == character]


def test_verify_compares_tubes_people_and_photographs(fcluster, show, photographs, tmp_path):
    fcluster("name", *show.where, show.person("a"), "Ann")
    for character in "ah":
        cv2.imwrite(str(tmp_path / f"{character}.png"), photographs[character][9])
    ann = [show.tubes("a")[0], "Ann", tmp_path / "a.png"]
    for first, second in [(ann[0], show.tubes("a")[1]), *combinations(ann, 2)]:
        assert fcluster("verify", first, second, *show.where, "--json").json["probability"] > 0.9
    for first, second in zip(
        ann, [show.tubes("b")[0], show.person("e"), tmp_path / "h.png"], strict=True
    ):
        assert fcluster("verify", first, second, *show.where).out.startswith("Different people")
    assert "no tube or person" in fcluster("verify", "Ann", "Bob", *show.where, status=1).err


def test_the_stage_stores_its_metric_and_says_what_it_used(fcluster, generate):
    generate.add(e1=SCRIPT)
    where = "--store", generate.store.url
    check = fcluster("status", *where, "--json").json[0]["verification"]
    assert check["method"] == ("learned" if check["learned_ap"] >= check["cosine_ap"] else "cosine")
    result = fcluster("verify", *tubes_of(generate, "lead0")[:2], *where, "--json").json
    assert (result["same"], result["method"], result["threshold"]) == (
        True,
        check["method"],
        check["threshold"],
    )
    fcluster("run", *where, "--recluster", "--no-verify")
    assert fcluster("status", *where, "--json").json[0]["verification"] is None
    assert "metric" not in generate.store.require("made").files


@pytest.mark.parametrize("settle", ["merge", "name"])
def test_review_lists_what_is_in_doubt_until_an_operator_settles_it(generate, settle):
    generate.add(people=11, e1=SCRIPT)  # one more than there are
    url = generate.store.url
    review = rows(url, "made", "review")
    uses = [row["probability"] * row["screen_time_s"] for row in review]
    assert uses == pytest.approx(sorted(uses, reverse=True))
    assert [row["rank"] for row in review] == list(range(1, len(review) + 1))
    (merge,) = [row for row in review if row["kind"] == "merge"]
    pair = [merge["person_id"], merge["other_person_id"]]
    assert (
        len(
            {
                generate.characters[t]
                for t, person in people_of(url, "made").items()
                if person in pair
            }
        )
        == 1
    )
    if settle == "merge":
        corrections.merge_people.fn(url, "made", pair)
        assert rows(url, "made", "review") == []
    else:
        for person in pair:
            corrections.name_person.fn(url, "made", person, f"name of {person}")
        assert "merge" not in {row["kind"] for row in rows(url, "made", "review")}
    assert_tables_agree(url, "made")


@pytest.mark.parametrize("kind", ["tubes", "pairs"])
def test_a_metric_from_labels_serves_another_series_until_someone_in_it_is_forgotten(
    fcluster, generate, weights, tmp_path, brief_metric, kind
):
    generate.add(e1=SCRIPT)
    url, characters = generate.store.url, generate.characters
    lines = ["Tube_ID;Person", *(f"{tube};{who}" for tube, who in characters.items())]
    if kind == "pairs":
        lines = [
            "tube_a,tube_b,same",
            *(f"{a},{b},{characters[a] == characters[b]}" for a, b in combinations(characters, 2)),
        ]
    (tmp_path / "labels.csv").write_text("\n".join(lines), "utf-8-sig")
    made, other = (("--store", url, "--series", name) for name in ("made", "other"))
    second = Generator(url, "other", weights, rounds=1, steps=3)
    second.cluster({"e1": second.episode("e1", [[f"x{n % 3}", f"y{n % 7}"] for n in range(42)])})
    assert (
        "train-metric"
        in fcluster("run", *other, "--recluster", "--metric-from", "made", status=1).err
    )

    assert "Trained on 84 tubes" in fcluster("train-metric", tmp_path / "labels.csv", *made).out
    fcluster("run", *other, "--recluster", "--metric-from", "made")
    assert generate.store.require("other").verification.metric_from == "made"
    assert len(rows(url, "other", "people")) == 10

    corrections.forget_person.fn(url, "made", rows(url, "made", "people")[0]["person_id"])
    assert not generate.store.exists(layout.labelled_metric("made"))
    assert (
        fcluster("verify", *tubes_of(second, "x0")[:2], *other, "--json").json["method"] == "cosine"
    )
    fcluster("run", *other, "--recluster")
    assert generate.store.require("other").verification.metric_from is None


def test_too_few_labels_are_refused(fcluster, show, tmp_path):
    (tmp_path / "l.csv").write_text(
        "tube_id,person\n" + "".join(f"{t},a\n" for t in show.tubes("a"))
    )
    assert (
        "At least 8 of each"
        in fcluster("train-metric", tmp_path / "l.csv", *show.where, status=1).err
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffTube A;Tube B;SAME\r\n\r\nt2;t1;Yes\r\n;;\r\nt1;t3;FALSE\r\nt2;t3;\r\n",
        "note,same,tube_b,tube_a\nx,1,t2,t1\n,0,t3,t1\n,0,t1,t3",
    ],
)
def test_labels_from_a_spreadsheet_read_the_same(text):
    assert parse_labels(text.encode(), "l", {"t1", "t2", "t3"}) == parse_labels(
        CLEAN.encode(), "l", {"t1", "t2", "t3"}
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "t2,t1,no", "line 4 contradicts"),
        (CLEAN + "t2,t3,maybe", "line 4: same is 'maybe'"),
        (CLEAN + "t2,t9,1", "line 4: the series has no tube 't9'"),
        ("tube_id,person\nt1,Ann\nt2,ann", "one person or two"),
        ("tube_id,person,tube_a,tube_b,same\n", "has both"),
        ("tube_a,tube_b\nt1,t2", "lacks same"),
    ],
)
def test_ambiguous_labels_get_a_message_that_names_the_cause(text, cause):
    with pytest.raises(FclusterError, match=cause):
        parse_labels(text.encode(), "l", {"t1", "t2", "t3"})


def test_evaluate_runs_the_protocols_and_draws_their_curves(fcluster, generate, tmp_path):
    generate.add(e1=SCRIPT)
    lines = [
        f"e1,{shot}-{n},{5 * shot},{200 * n},50,{200 * n + 80},130,{who}"
        for shot, cast in enumerate(SCRIPT)
        for n, who in enumerate(cast)
    ]
    (tmp_path / "t.csv").write_text(
        "\n".join(["episode,track,frame,x1,y1,x2,y2,character", *lines])
    )
    result = fcluster(
        "evaluate",
        "--verification",
        "--store",
        generate.store.url,
        "--truth",
        tmp_path / "t.csv",
        "--plots",
        tmp_path,
        "--json",
    ).json
    scores = {(row["protocol"], row["measure"], row["method"]): row for row in result["scores"]}
    assert (
        scores["known persons", "ap", "chance"]["mean"]
        < 0.2
        < 0.95
        < scores["known persons", "ap", "latent metric"]["mean"]
    )
    assert scores["10-fold", "eer", "latent metric"]["mean"] < 0.05
    assert scores["unknown persons", "ap", "cosine of means"]["runs"] == 10
    assert [cv2.imread(path).std() > 10 for path in result["plots"]] == [True, True]
