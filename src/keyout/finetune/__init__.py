"""Fine-tune a backbone. What comes out is an encoder like any other.

`tuner` is the way in. It cuts a backbone in two (`stages`), keeps what the frozen half makes of
each photo (`views`), and trains the other half (`loop`) under a head for each label (`lessons`).
"""
