"""The largest input that is accepted. Each limit lies well above real use."""

#: About 400,000 tokens of English.
MAX_PASSAGE_CHARACTERS = 2_000_000
MAX_QUESTION_CHARACTERS = 2_000
#: One prediction line: the longest passage, written with JSON escapes, and its features.
MAX_LINE_CHARACTERS = 32_000_000
#: JSON lines and Parquet, which are decoded a part at a time. MRQA's six training sets together
#: decode to 3.8 GiB. Like the next two, this counts after decompression.
MAX_FILE_BYTES = 4 * 2**30
#: What is held in memory whole, such as a JSON document. SQuAD 2.0's training file has 42 MB.
MAX_DOCUMENT_BYTES = 512 * 2**20
MAX_WORKBOOK_BYTES = 256 * 2**20
MAX_SHEET_CELLS = 5_000_000
#: The lines of a JSON lines file. MRQA's six training sets together have 516,819 questions.
MAX_LINES = 5_000_000
#: Levels of JSON lists and objects. SQuAD has 9.
MAX_NESTING = 64
