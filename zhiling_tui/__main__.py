from zhiling_tui.cli.main import main

main()
