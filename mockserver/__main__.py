from stopreason.cli import main

main(prog_name="stopreason")
