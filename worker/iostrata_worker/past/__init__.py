"""The recorder: every second of all the host's stacks, kept on the host, and the incidents in them."""
