from lesionkit.cli.app import program

program()
