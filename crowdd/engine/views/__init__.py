"""Results, worker reports and explanations. They only read."""
