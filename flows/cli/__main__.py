"""`python -m flows.cli` is the same as `fcluster`."""

from flows.cli import main

main()
