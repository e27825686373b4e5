"""Studies of variants over several seeds.

    execution    does the runs, here or on a cluster
    planning     turns a study file into checked configs and jobs
    report       writes pages, tables and plots
    statistics   says which runs count, which come next, and what they show
    storage      reads and writes the study's folder

Each imports only from those below it. The last three load no torch, and need no weights.
"""
