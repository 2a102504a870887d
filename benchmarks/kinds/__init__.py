"""The benchmarks of the kinds of answer. Each kind has a module with a BENCHMARK."""
