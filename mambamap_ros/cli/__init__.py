"""The command line: one file for each command. Heavy modules are imported inside the commands."""
