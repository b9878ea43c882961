from reference_operator.program import main

main()
