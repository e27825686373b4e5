"""Studies, which compare variants of a config over several seeds.

    running      `qafeatures.run_study`
    execution    does the runs, here or on a cluster
    planning     turns a study file into checked configs and jobs
    reading      `qafeatures.read_study`
    report       writes the page, the tables and the plots
    statistics   says which runs count, which come next, and what they show
    storage      reads and writes the study's folder

Each imports only from those below it. The last four load no torch, and need no weights.
"""
