"""What the user gives: photos and their labels, read, tidied, grouped and split."""
