"""Ctrl-C stops a command at whatever moment it comes."""

import subprocess
import sys

COMMAND = """
import signal, time
from fcluster import cli

class Interrupted:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

class Faulty:
    def __del__(self):
        raise ValueError("is still reported")

@cli.app.command()
def work():
    Faulty()
    Interrupted()
    time.sleep(10)
    print("went on")

cli.main()
"""


def test_ctrl_c_within_a_finaliser():
    done = subprocess.run([sys.executable, "-c", COMMAND, "work"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (130, ""), done.stderr
    assert "KeyboardInterrupt" not in done.stderr
    assert "is still reported" in done.stderr
