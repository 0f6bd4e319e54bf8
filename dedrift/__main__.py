from dedrift.cli import main

main()
