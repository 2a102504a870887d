"""The built-in plugins. They use only what crowdd.plugin offers to any other."""
