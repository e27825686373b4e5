"""One question over many passages, long texts, files and folders. See docs/tasks/asking.md."""
