"""What a corpus is, and how it becomes batches."""
