"""From scores to an answer: pure functions of arrays, and the fitting of their few numbers.

pooling     several photos -> one observation
prior       context -> a factor on each taxon's probability
reading     scores -> probabilities, the best lineage, and signs of novelty
confidence  those signs -> the odds that each rank is right
answer      odds and thresholds -> the rank to answer at
trials      how held-out photos turned out
promise     those trials -> thresholds
"""
