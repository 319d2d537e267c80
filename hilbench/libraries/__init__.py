"""The runtimes' libraries on the host: where they are published, the cache, and which fits which device."""
