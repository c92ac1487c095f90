import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import call
from threading import Barrier

import psutil
import pytest

from fcluster_core.runtime.subprocesses import Callback, Pool
from tests.support.processes import until


def test_a_child_is_reused_while_the_pool_is_kept_and_ends_with_it():
    pool = Pool()
    with pool.kept():
        (child,) = {pool.call(os.getpid, 2) for _ in range(3)}
        assert pool.call(partial(call, Callback(os.getpid)), 2) == os.getpid() != child
    assert not psutil.pid_exists(child)


def test_no_more_children_work_than_the_limit():
    pool, seen, pair = Pool(), [], Barrier(2)
    work = partial(call, Callback(lambda: (pair.wait(60), seen.append(pool.busy), pair.wait(60))))
    with pool.kept(), ThreadPoolExecutor(6) as threads:
        list(threads.map(pool.call, [work] * 6, [2] * 6))
    assert seen == [2] * 6


@pytest.mark.parametrize("fail", [partial(int, "x"), Callback(partial(int, "x"))])
def test_an_error_on_either_side_reaches_the_caller(fail):
    with pytest.raises(ValueError, match="invalid literal"):
        Pool().call(partial(call, fail), 1)


def test_a_script_is_not_run_again_and_its_death_ends_the_child(tmp_path):
    (tmp_path / "traceback.py").write_text("raise SystemExit('A file in the folder was imported.')")
    (script := tmp_path / "scripts/unguarded.py").parent.mkdir()
    script.write_text(
        "import os\n"
        "from fcluster_core.runtime.subprocesses import pool\n"
        "with pool.kept():\n"
        "    print(pool.call(os.getpid, 1), flush=True)\n"
        "    os.kill(os.getpid(), 9)\n"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (-9, b"")
    child = int(done.stdout)
    until(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie", 10)
