"""Tables as spreadsheets save them, and the numbers and dates in their cells."""
