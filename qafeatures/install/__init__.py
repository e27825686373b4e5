"""Getting what a run needs: AllenNLP, language data, starter files and data sets."""
