"""Generated series that are published without Prefect, several to a store."""

import fcluster
from fcluster_core.series.admit import Delivery
from fcluster_core.series.publish import RunOptions, publish
from tests.support.generated import Generator


class GeneratedSeries(Generator):
    """A character has the same face in every series."""

    def __init__(self, store, name, weights, **scripts):
        super().__init__(store, name, weights, depth="none", rounds=1, verify=False)
        self.add(**scripts)

    def add(self, recluster=False, **scripts):
        records = {name: self.episode(name, script) for name, script in scripts.items()}
        options = RunOptions(replace=True, recluster=recluster)
        publish(self.store, self.series, Delivery(episodes=records), self.recipe, options, "cpu")

    @property
    def api(self):
        return fcluster.open(self.store.url)[self.series]

    def person(self, character):
        clusters = self.api.table("clusters").to_pylist()
        (person,) = {r["person_id"] for r in clusters if self.characters[r["tube_id"]] == character}
        return person
