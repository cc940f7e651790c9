"""gradlab beside its peers. Run with `make bench`."""
