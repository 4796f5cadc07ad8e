"""The `streamdef` command: the product's commands, and the laboratory's."""

from streamdef import cli
from streamdef.lab import cli as laboratory

app, main = cli.app, cli.main
laboratory.add_commands(app)

if __name__ == "__main__":
    main()
