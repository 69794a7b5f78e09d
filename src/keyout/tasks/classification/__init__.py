"""What the taxon and the categories share: choosing among classes, under the promise."""
