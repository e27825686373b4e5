"""`qafeatures.screen`: which features know something that a model does not, with no training.

screen     the public function: reads the inputs, and sets the study's test questions aside
findings   each feature's gains and verdict, from a correction that `qafeatures.correcting` fits
choosing   the choice of a set of features that add to each other
report     the result, as text, JSON, a page and a table; `study_file` adds the study
"""
