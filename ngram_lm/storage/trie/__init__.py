"""The one structure: a forward trie in flat columns, and the ways to build and search it."""
