"""The routes, a module for each subject. Each route names the roles that may use it."""
