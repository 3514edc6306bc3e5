"""What the documents of every command are made of: the envelope, tables, words and thumbnails."""
