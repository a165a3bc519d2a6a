from ecc_cli.main import main

main()
