"""The `se3flow` command."""
