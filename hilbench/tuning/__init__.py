"""Search a scenario's sweep for its best setting, in a fraction of the time that measuring all of it takes."""
