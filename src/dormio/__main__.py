from dormio.cli import main

main()
