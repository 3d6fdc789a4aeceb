"""One command a file. Each imports the library inside its function, to keep --help quick."""
