"""Turning a study file into checked configs, keys and jobs, before anything is trained."""
