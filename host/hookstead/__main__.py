from hookstead_launcher import main

main()
