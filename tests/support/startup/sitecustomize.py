"""Each Python that a test starts runs this. Collecting garbage takes a fifth of Prefect's start."""

import gc

gc.set_threshold(50_000)
