"""What every layer uses: errors, arrays, threads, files, outputs and the registry."""
