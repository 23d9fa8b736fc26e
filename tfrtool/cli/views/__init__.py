"""Drawing the result of a command on the terminal."""
