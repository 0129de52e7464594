"""Reading footage and writing results."""
