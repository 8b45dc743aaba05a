"""The pages, each of which reads the session and calls its methods."""
