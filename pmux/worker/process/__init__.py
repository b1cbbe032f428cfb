"""A worker's processes, and the host that they run on."""
