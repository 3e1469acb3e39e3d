"""The `semiseg` command."""
