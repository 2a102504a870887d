"""The pure engine: events and a time go in, outputs come out."""
