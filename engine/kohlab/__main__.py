from kohlab.cli import main

main()
