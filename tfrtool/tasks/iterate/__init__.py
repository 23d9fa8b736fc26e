"""The training stream behind `tfrtool iterate`. In Python, the same is a Dataset."""
