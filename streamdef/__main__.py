"""The `streamdef` command: the product's commands, and the laboratory's."""

from streamdef import cli
from streamdef.lab import cli as laboratory

laboratory.add_commands(cli.app)
main = cli.main

if __name__ == "__main__":
    main()
