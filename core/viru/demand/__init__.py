"""Where demand comes from: files, cluster traces and Prometheus."""
