"""Tables, settings files, and the one way to write a file."""
