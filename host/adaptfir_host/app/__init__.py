"""The command line, and what it writes: reports, plots and code for a board."""
