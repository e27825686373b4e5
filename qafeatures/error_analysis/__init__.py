"""`qafeatures.find_errors`: what is wrong with a model's predictions.

analysis      the public function, and its result as text, JSON and a page
kinds         places each wrong answer in its passage, and sorts it by kind
breakdowns    what each kind costs, how each slice scores, and which features know better
"""
