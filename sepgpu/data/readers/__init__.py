"""One reader for each kind of file. `formats` tells which one a file needs."""
