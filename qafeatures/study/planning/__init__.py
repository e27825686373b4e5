"""From a study file to checked configs, a key for each run, and the jobs that do the runs."""
