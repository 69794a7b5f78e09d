"""Answers as files and folders, in Keyout's own columns or in other programs' formats."""
