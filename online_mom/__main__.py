"""`python -m online_mom` is the online-mom command."""

from online_mom.cli import main

main()
