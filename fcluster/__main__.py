"""`python -m fcluster` is the same as `fcluster`."""

from fcluster.cli import main

main()
