"""Share the runs of a study among threads, processes and machines."""
