"""What the system tests of several areas share with each other, the benchmarks and the fuzzers."""
