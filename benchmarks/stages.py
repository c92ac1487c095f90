"""`fcluster` with the arguments that follow. It ends by printing each stage's seconds, as JSON."""

import atexit
import json
import time
from collections import defaultdict
from collections.abc import Callable

from fcluster.cli import main
from fcluster_core.series.stages import Stages

seconds: dict[str, float] = defaultdict(float)


def timed(stage: Callable[..., object]) -> Callable[..., object]:
    def run(*arguments: object) -> object:
        started = time.perf_counter()
        result = stage(*arguments)
        seconds[stage.__name__] += time.perf_counter() - started
        return result

    return run


if __name__ == "__main__":
    for name in ("track", "embed", "publish"):
        setattr(Stages, name, timed(getattr(Stages, name)))
    atexit.register(lambda: print(json.dumps(seconds)))
    main()
