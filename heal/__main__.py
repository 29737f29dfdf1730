"""`python -m heal`."""

from heal.cli.main import main

main()
