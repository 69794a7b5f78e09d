"""Photos and their labels: reading, tidying, grouping and splitting."""
