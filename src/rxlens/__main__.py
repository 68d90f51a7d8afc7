from rxlens.cli import main

main()
