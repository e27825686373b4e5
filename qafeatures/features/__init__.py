"""Features: values for each token, from plain functions. Only `pair` needs PyTorch.

base         what a feature is; `words`, `gazetteer` and `pair` are the kinds that need a class
function     a plain function as a feature, tried on the question in `trial`
library/     the built-in functions
catalogue    building an export's features without AllenNLP

A function of the user's passes through four more files, in this order:

finding      from a name such as "ideas:asked" to its module's file
user_code    imports that module privately, and watches which modules and files it reaches
copied_code  copies those into a model, and runs the copy
kept_code    the model's record of the copy, and the choice between it and the user's module

`source` computes the narrower hash that stored studies and older models have. `data.own_code`
does the work of `kept_code` for the user's classes, and `runtime.trust` says whose code may run.
"""
