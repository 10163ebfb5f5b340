"""The daemon: its processes, reloads, health checks and silence notices."""
