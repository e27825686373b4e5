"""Getting what a run needs: the training stack, language data, starter files and data sets."""
