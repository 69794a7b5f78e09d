"""From scores to an answer: pure functions of arrays, and the fitting of their few numbers.

pooling      several photos -> one observation
prior        context -> a factor on each taxon's probability
posterior    scores -> probabilities, the best lineage, and signs of novelty
confidence   those signs -> the odds that each rank is right
decision     odds and thresholds -> the rank to answer at
mixed        an observation of several species -> a record for each
out_of_fold  how held-out photos turned out
promise      those predictions -> thresholds
candidates   those predictions -> the length of the lists for what is not named
reasons      a prediction -> its list, and why it is not named
remedies     out-of-fold predictions -> what would make the model answer more
drift        whether new photos are like those
"""
