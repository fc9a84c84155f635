"""PyTorch counterparts of the trainer: the oracle for tests and the rival in benchmarks."""
