from knowgraft.cli import main

main()
