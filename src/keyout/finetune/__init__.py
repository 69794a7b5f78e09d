"""Fine-tune a backbone. What comes out is an encoder like any other.

`tuner` is the way in, and makes a `run` for each backbone. That cuts the backbone in two (`split`),
keeps what the frozen half makes of each photo (`views`), and trains the other half (`loop`) under
a head for each label (`targets`).
"""
