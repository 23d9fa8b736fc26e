"""One public function per command. Each wires up the engines, and neither prints nor exits."""
