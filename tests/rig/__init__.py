"""Real adb, adbd and sshd in front of emulated nodes, inside a private network namespace."""
