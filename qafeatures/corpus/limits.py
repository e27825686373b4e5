"""The largest input that is accepted. Each limit lies well above real use."""

#: About 400,000 tokens of English.
MAX_PASSAGE_CHARACTERS = 2_000_000
MAX_QUESTION_CHARACTERS = 2_000
#: One prediction line: the longest passage, written with JSON escapes, and its features.
MAX_LINE_CHARACTERS = 32_000_000
#: One file, after decompression. SQuAD 2.0's training file has 42 MB.
MAX_FILE_BYTES = 512 * 2**20
#: Levels of JSON lists and objects. SQuAD has 9.
MAX_NESTING = 64
