"""Photos as files: where they lie, how to get them, and their pixels."""
