"""`qafeatures errors`: what is wrong with a file of predictions.

places    finds an answer's text in its passage
kinds     sorts the wrong answers by kind
figures   counts the kinds and scores the slices, with intervals
report    writes the page and the JSON
"""
