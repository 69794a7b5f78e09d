"""`python -m keyout`"""

from keyout.cli import main

main()
