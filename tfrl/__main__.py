"""`python -m tfrl` is the `tfrl` command."""

from tfrl.cli.main import main

main()
