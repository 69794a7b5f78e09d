"""Where in a photo the subject is."""
