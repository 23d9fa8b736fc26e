"""The ways to turn a bytes value into an array: raw, image and tensor."""
