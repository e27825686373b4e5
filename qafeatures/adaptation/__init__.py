"""`qafeatures.adapt`: makes a better reader from a user's labelled questions and features.

adapt        the public function: reads the inputs, runs the trials, and exports the best
methods      the trials of corrections, and the race among recipes of fine-tuning
tuning       one run of fine-tuning, which alone needs PyTorch
choosing     which trial is kept, and how much of its lead may be luck
calibrating  the regressions behind a reader's confidence; `abstaining` cross-validates them
report       the result and its table
"""
