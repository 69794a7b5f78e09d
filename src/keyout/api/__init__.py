"""The public functions, one a module. Each command of the command line calls its namesake."""
