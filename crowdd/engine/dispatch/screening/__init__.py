"""Keep work from those who are not worth their price. docs/screening.md gives the method."""
