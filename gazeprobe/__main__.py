from gazeprobe.cli import main

main()
