"""`qafeatures serve`: a reader behind HTTP, and a page to try it on. See docs/tasks/serving.md."""
