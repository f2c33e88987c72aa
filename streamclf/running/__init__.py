"""Where and how a job runs: its input, task graphs, threads or a cluster, and the spill."""
