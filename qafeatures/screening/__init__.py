"""`qafeatures.screen`: which features know something that a model does not, with no training.

screen        the public function: reads the inputs, and sets the study's test questions aside
candidates    a model's likeliest spans and its real answer, from a reader or from predictions
texts         the features to screen, and their values on each passage's tokens
columns       those values as columns that describe a candidate span
reordering    the cross-validated fit that reorders candidates, and the choice of a set of features
findings      each feature's gains and verdict
report        the result, as text, JSON, a page and a table; `study_file` adds the study
"""
