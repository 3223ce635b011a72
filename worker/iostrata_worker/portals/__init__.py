"""Logs in to a SAN that iostrata did not build, so that nothing on the host starts what its LUNs hold."""
