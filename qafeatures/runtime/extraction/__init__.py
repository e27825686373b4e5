"""Turns PDF, Word, HTML, RTF, Markdown and text files into the text that a person sees."""
