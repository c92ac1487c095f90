from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from fcluster_core.cast.tables import appearances
from tests.support.casts import cast_of


@pytest.mark.parametrize("seed", range(20))
def test_appearances_cover_just_the_tubes_seconds_and_never_touch(seed):
    random = np.random.default_rng(seed)
    count = random.integers(1, 40)
    people = [["A", "B", None][n] for n in random.integers(3, size=count)]
    cast = cast_of({f"t{n}": (person, 1, 1) for n, person in enumerate(people)})
    tubes, starts = cast.tubes, random.integers(30, size=count).astype(float)
    ends, episodes = starts + random.integers(1, 9, count), random.choice(["e2", "e10"], count)
    for name, values in [("start_s", starts), ("end_s", ends), ("episode", episodes)]:
        tubes = tubes.set_column(tubes.column_names.index(name), name, pa.array(values))

    def seconds(rows):
        return [
            (row["episode"], row["person_id"], second)
            for row in rows
            for second in range(int(row["start_s"]), int(row["end_s"]))
            if row["person_id"]
        ]

    rows = appearances(replace(cast, tubes=tubes)).to_pylist()
    covered = set(seconds(tubes.to_pylist()))
    assert sorted(seconds(rows)) == sorted(covered)
    assert not any((row["episode"], row["person_id"], row["end_s"]) in covered for row in rows)
    assert rows == sorted(rows, key=lambda row: (row["episode"], row["start_s"], row["person_id"]))
