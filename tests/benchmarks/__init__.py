"""The benchmarks. The README beside them gives the method for each measure."""
